"""All that knows Grid Engine: its listings, its accounting, and the commands that mails offer."""
