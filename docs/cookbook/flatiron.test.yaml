config: flatiron.yaml
tests:
  - name: only a large, old job that does nothing is listed
    jobs:
      - &job {nodes: 2, cpus: 64, runs_for: 24h5m, use: {cpu.util: 0.5%, mem.util: 5%}}
      - {<<: *job, name: jupyter}
      - {<<: *job, nodes: 1}
      - {<<: *job, use: {cpu.util: 0.5%, mem.util: 60%}}
      - {<<: *job, gpus: 2, use: {cpu.util: 0.5%, mem.util: 5%, gpu.util: 90%}}
      - {<<: *job, gpus: 2, use: {cpu.util: 0.5%, mem.util: 5%, gpu.util: [90%, 0%]}}
    expect:
      - {at: 24h, job: 1, mail: admins}
      - {at: 24h, job: 6, mail: admins}
