# The simulated jobs of each cluster, as arguments of Story.start. A job's id is its place in the
# list. "start" and "end" are in hours from Monday 00:00, and a job starts at 8 unless it says so.
ladders:
  - {user: warned, partition: cancel, gpu: 0%}
  - {user: facts, partition: facts, gpu: 50%}
  - {user: either, partition: either, gpu: 0%, cpu: "4"}
  - {user: lines, partition: lines, cpu: "1", mem: 1GB}
  - {user: quantifiers, partition: quantifiers, nodes: 2, gpu: [0%, 90%], cpu: "1"}
  - {user: whole-job, partition: whole-job, mem: "4GB for 10m, 1GB"}
  - {user: percentile, partition: percentile, gpu: 3%}
  - {user: step-when, partition: step-when, gpu: 0%}
  - {user: own-metric, partition: own-metric, gpu: 0%}
  - {user: shadow, partition: shadow, gpu: 0%}
  - {user: reminder, partition: reminder, gpu: 0%}
  - {user: self-snoozed, partition: cancel, gpu: 0%, comment: "alerter:snooze=2h", start: 8.25}
  - {user: admin-snoozed, partition: reminder, gpu: 0%}
  - {user: relapsed, partition: percentile, gpu: "0% for 1h, 90% for 40m, 0%"}
  - {user: digested, partition: batch, cpu: "1", end: 8.5}
outbox:
  - {user: waiting, partition: idle, gpu: 0%, name: train}
  - {user: copied, partition: copied, gpu: 0%}
  - {user: refused, partition: idle, gpu: 0%}
  - {user: cancelled, partition: cancel, gpu: 0%}
  - {user: stuck, partition: cancel, gpu: 0%, start: 8.25, end: 10}
  - {user: lingering, partition: cancel, gpu: 0%, start: 8.5, end: 10}
  - {user: unmeasured, partition: blind, gpu: no data}
  - {user: digested, partition: batch, cpu: "1", end: 8.5}
  - {user: unwarned, partition: cancel, gpu: 0%, start: 8.75}
hold:
  - {user: ada, gpu: "50% for 30m, 0%"}
  - {user: ben, gpu: "50% for 30m, 0%"}
  - {user: chen, gpu: "50% for 30m, 0%"}
outage:
  - {user: ada, gpu: "50% for 30m, 0% for 1h, 50%", end: 10.25}
  - {user: ben, gpu: "50% for 30m, 0% for 1h, 50%", end: 10.25}
  - {user: chen, gpu: "50% for 30m, 0% for 1h, 50%", end: 10.25}
  - {user: dara, gpu: 10%, start: 9.75, end: 10.25}
