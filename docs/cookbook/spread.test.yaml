config: spread.yaml
tests:
  - name: a job may spread out for the sake of memory
    jobs:
      - &job {partition: cpu, nodes: 8, cpus: 16, mem: 1400GB, use: {mem.used: 2GB for 130m}}
      - {<<: *job, use: {mem.used: 160GB for 130m}}
      - {<<: *job, cpus: 256}
    expect: {at: 2h, job: 1, rule: spread-cpus}
  - name: four GPUs on four nodes, and sixteen on two
    jobs:
      - {nodes: 4, gpus: 4, runs_for: 70m}
      - {nodes: 2, gpus: 16, runs_for: 70m}
    expect: {at: 61m, job: 1, rule: spread-gpus}
