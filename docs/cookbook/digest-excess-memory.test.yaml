config: digest-excess-memory.yaml
tests:
  - name: a short peak justifies a request
    jobs:
      - {user: ada, mem: 12TB, runs_for: 8h, use: {mem.util: 10%}}
      - {user: ben, mem: 12TB, runs_for: 8h, use: {mem.util: "10% for 7h, 90% for 5m, 10%"}}
    expect: {at: 9h, digest: excess-memory, user: ada}
