config: idle-nodes.yaml
tests:
  - name: the second node is never used
    jobs:
      - {nodes: 2, cpus: 64, runs_for: 70m, use: {cpu.util: [100%, 0%]}}
      - {nodes: 2, cpus: 64, runs_for: 70m, use: {cpu.util: [100%, 20%]}}
      - {nodes: 2, cpus: 64, runs_for: 70m, use: {cpu.util: [100%, no data]}}
    expect: {at: 61m, job: 1}
