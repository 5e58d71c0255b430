config: digest-monthly-accounts.yaml
tests:
  - name: two members' jobs add up to one mail, and a small account gets none
    jobs:
      - {user: ada, account: vision, gpus: 32, runs_for: 2h, use: {gpu.util: 10%}}
      - {user: ben, account: vision, gpus: 32, runs_for: 2h, use: {gpu.util: 90%}}
      - {user: ada, account: speech, gpus: 32, runs_for: 2h, use: {gpu.util: 10%}}
    expect: {at: 24d9h, digest: monthly, account: vision, mail: sponsor}
