config: serial.yaml
tests:
  - name: one busy core of sixteen is serial, two or none are not
    jobs:
      - {cpus: 16, use: {cpu.cores: 1 for 70m}}
      - {cpus: 16, use: {cpu.cores: 2 for 70m}}
      - {cpus: 16, use: {cpu.cores: 0 for 70m}}
      - {cpus: 1, use: {cpu.cores: 1 for 70m}}
    expect: {at: 61m, job: 1}
