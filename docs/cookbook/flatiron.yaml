jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
every: 5m

mail:
  folder: mail
  domain: example.edu
  admins: ops@example.edu
  summary: ["09:00", "14:00"]
rules:
  large-and-idle:
    except: [{account: scc}, {name: [bash, jupyter]}]
    when:
      - cpus >= 30
      - nodes >= 2
      - elapsed >= 24h
      - mean(cpu.util) <= 1% over job
      - last(cpu.util) <= 1%
      - last(mem.util) <= 30%
      - gpus == 0 or mean(gpu.util) < 10% over 1h on any node
    steps: {mail: admins}
    shadow: true  # the summary lists the job, and no other mail goes
