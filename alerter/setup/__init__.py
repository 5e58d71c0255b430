"""A first rules.yaml from what a site has, and the checks of a live set-up."""
