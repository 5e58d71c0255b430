BEGIN TRANSACTION;
CREATE TABLE days (
        cluster TEXT, day INTEGER, last INTEGER, user TEXT, account TEXT, partition TEXT,
        jobs INTEGER, cpu_held REAL, cpu_measured REAL, cpu_used REAL, cpu_idle REAL,
        gpu_held REAL, gpu_measured REAL, gpu_used REAL, gpu_idle REAL,
        mem_held REAL, mem_measured REAL, mem_used REAL,
        PRIMARY KEY (cluster, day, user, last, account, partition)
    ) WITHOUT ROWID;
CREATE TABLE events (
        cluster TEXT NOT NULL, at REAL NOT NULL, job TEXT NOT NULL, rule TEXT NOT NULL,
        what TEXT NOT NULL, step INTEGER NOT NULL, detail TEXT NOT NULL, reason TEXT NOT NULL
    );
INSERT INTO "events" VALUES('ladders',1799050500.0,'12@1799050500','','snoozed',0,'by its owner, for 2 h','');
INSERT INTO "events" VALUES('ladders',1799051400.0,'10@1799049600','shadow','shadow',0,'owner','');
INSERT INTO "events" VALUES('ladders',1799051400.0,'11@1799049600','reminder','mailed',0,'reminder@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('ladders',1799051400.0,'14@1799049600','percentile','mailed',0,'relapsed@example.edu','p95(gpu.util) < 10% over 30m: measured 0%');
INSERT INTO "events" VALUES('ladders',1799051400.0,'1@1799049600','cancel','mailed',0,'warned@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('ladders',1799051400.0,'2@1799049600','facts','mailed',0,'facts@example.edu','elapsed >= 30m: is 30 min; cpus_per_gpu > 4: is 8; mem >= 32GB: is 64 GB');
INSERT INTO "events" VALUES('ladders',1799051400.0,'3@1799049600','either','mailed',0,'either@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('ladders',1799051400.0,'4@1799049600','lines','mailed',0,'lines@example.edu','gpus == 0: is 0; mean(cpu.util) < 20% over 30m: measured 12%; last(mem.used) < 2GB: measured 1 GB');
INSERT INTO "events" VALUES('ladders',1799051400.0,'5@1799049600','quantifiers','mailed',0,'quantifiers@example.edu','max(gpu.util) < 1% over 30m on any gpu: measured 0% to 90%, holds on 1 of 2 GPUs; mean(gpu.util) < 5% over 30m on 50% of gpus: measured 0% to 90%, holds on 1 of 2 GPUs; mean(cpu.util) < 20% over 30m on all nodes: measured 12%, holds on 2 of 2 nodes');
INSERT INTO "events" VALUES('ladders',1799051400.0,'6@1799049600','whole-job','mailed',0,'whole-job@example.edu','elapsed >= 30m: is 30 min; max(mem.util) < 10% over job: measured 6.2%');
INSERT INTO "events" VALUES('ladders',1799051400.0,'7@1799049600','percentile','mailed',0,'percentile@example.edu','p95(gpu.util) < 10% over 30m: measured 3%');
INSERT INTO "events" VALUES('ladders',1799051400.0,'8@1799049600','step-when','mailed',0,'step-when@example.edu','mean(gpu.util) < 10% over 30m: measured 0%');
INSERT INTO "events" VALUES('ladders',1799051400.0,'9@1799049600','own-metric','mailed',0,'own-metric@example.edu','mean(gpu.sm) < 5% over 30m: measured 0%');
INSERT INTO "events" VALUES('ladders',1799053500.0,'14@1799049600','percentile','recovered',0,'','');
INSERT INTO "events" VALUES('ladders',1799054100.0,'1@1799049600','cancel','mailed',1,'warned@example.edu, ops@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('ladders',1799055000.0,'11@1799049600','reminder','mailed',0,'reminder@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('outbox',1799051400.0,'2@1799049600','copied','mailed',0,'copied@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('outbox',1799051400.0,'3@1799049600','idle','refused',0,'refused@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('outbox',1799051400.0,'4@1799049600','cancel','mailed',0,'cancelled@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('outbox',1799052300.0,'5@1799050500','cancel','mailed',0,'stuck@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('outbox',1799053200.0,'6@1799051400','cancel','mailed',0,'lingering@example.edu','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('outbox',1799054100.0,'4@1799049600','cancel','cancelled',1,'','max(gpu.util) < 1% over 30m: measured 0%');
INSERT INTO "events" VALUES('outbox',1799055000.0,'5@1799050500','cancel','cancel failed',1,'scancel failed','max(gpu.util) < 1% over 30m: measured 0%');
CREATE TABLE history (
        cluster TEXT, id TEXT, start INTEGER, end INTEGER, user TEXT, account TEXT, partition TEXT,
        seconds INTEGER, cpus INTEGER, cores REAL, mem REAL, gpus INTEGER,
        cpu_used REAL, cpu_measured REAL, mem_peak REAL, mem_measured REAL,
        gpu_used REAL, gpu_measured REAL, gpu_zero REAL, time_limit REAL,
        label TEXT, name TEXT, "group" TEXT, qos TEXT, reservation TEXT, hosts TEXT,
        gpu_model TEXT, interactive INTEGER, failed INTEGER, cpu_peak REAL, mem_mean REAL,
        gpu_peak REAL, accounted INTEGER, PRIMARY KEY (cluster, start, id)
    ) WITHOUT ROWID;
INSERT INTO "history" VALUES('ladders','15',1799049600,1799051400,'digested','','batch',1800,8,8.0,68719476736.0,0,1800.0,1800.0,0.0,0.0,0.0,0.0,0.0,0.0,'','','','','','n15-0','',0,0,1.0,0.0,0.0,0);
INSERT INTO "history" VALUES('outbox','4',1799049600,1799054400,'cancelled','','cancel',4800,8,8.0,68719476736.0,1,0.0,0.0,0.0,0.0,0.0,4800.0,4800.0,0.0,'','','','','','n4-0','a100',0,0,0.0,0.0,0.0,0);
INSERT INTO "history" VALUES('outbox','8',1799049600,1799051400,'digested','','batch',1800,8,8.0,68719476736.0,0,1800.0,1800.0,0.0,0.0,0.0,0.0,0.0,0.0,'','','','','','n8-0','',0,0,1.0,0.0,0.0,0);
CREATE TABLE memory (
        cluster TEXT, kind TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (cluster, kind, key)
    ) WITHOUT ROWID;
INSERT INTO "memory" VALUES('hold','marks','looked','1799056500');
INSERT INTO "memory" VALUES('hold','marks','swept','1799053200');
INSERT INTO "memory" VALUES('hold','outbox','37fcb1924ccdebccdc791aa5','{"id":"37fcb1924ccdebccdc791aa5","kind":"admin","to":["admins"],"created":1799051700,"data":{"topic":"breaker","at":1799051400.0,"metric":"gpu.util","fallen":3,"busy":3,"users":3},"tries":12,"next_try":1799057100}');
INSERT INTO "memory" VALUES('hold','tracks','1@1799049600 idle','{"job":"1@1799049600","rule":"idle","shape":"caaf92daa3ea","audiences":"o","clock":1799052600,"paused":1799052600}');
INSERT INTO "memory" VALUES('hold','tracks','2@1799049600 idle','{"job":"2@1799049600","rule":"idle","shape":"caaf92daa3ea","audiences":"o","clock":1799052600,"paused":1799052600}');
INSERT INTO "memory" VALUES('hold','tracks','3@1799049600 idle','{"job":"3@1799049600","rule":"idle","shape":"caaf92daa3ea","audiences":"o","clock":1799052600,"paused":1799052600}');
INSERT INTO "memory" VALUES('hold','trips','breaker','{"at":1799051400.0,"metric":"gpu.util","jobs":["1@1799049600","2@1799049600","3@1799049600"],"over":null,"sifted":false}');
INSERT INTO "memory" VALUES('ladders','marks','digest	waste	','1799053200.0');
INSERT INTO "memory" VALUES('ladders','marks','digest	waste		times	digested','1');
INSERT INTO "memory" VALUES('ladders','marks','digest	waste		told	digested','1799053200.0');
INSERT INTO "memory" VALUES('ladders','marks','looked','1799056500');
INSERT INTO "memory" VALUES('ladders','marks','owner either','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','owner facts','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','owner lines','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','owner own-metric','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','owner percentile','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','owner quantifiers','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','owner relapsed','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','owner reminder','1799055000');
INSERT INTO "memory" VALUES('ladders','marks','owner step-when','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','owner warned','1799054100');
INSERT INTO "memory" VALUES('ladders','marks','owner whole-job','1799051400');
INSERT INTO "memory" VALUES('ladders','marks','swept','1799053200');
INSERT INTO "memory" VALUES('ladders','snoozed','12@1799050500','1799050500');
INSERT INTO "memory" VALUES('ladders','tracks','10@1799049600 shadow','{"job":"10@1799049600","rule":"shadow","shape":"1369788c8a13","shadow":true,"audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]}}');
INSERT INTO "memory" VALUES('ladders','tracks','11@1799049600 reminder','{"job":"11@1799049600","rule":"reminder","shape":"d8139e864aad","audiences":"o","step":1,"clock":1799051400,"told":{"0":[1799055000,2]},"thread":"4ba7fdf11af3f45215f09e5d"}');
INSERT INTO "memory" VALUES('ladders','tracks','14@1799049600 percentile','{"job":"14@1799049600","rule":"percentile","shape":"38f82f421c96","audiences":"oo","closed":1799053500,"step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"9167a520154c77fa2151a532"}');
INSERT INTO "memory" VALUES('ladders','tracks','1@1799049600 cancel','{"job":"1@1799049600","rule":"cancel","shape":"04178737c8f6!","audiences":"ooo","step":2,"clock":1799054100,"told":{"0":[1799051400,1],"1":[1799054100,1]},"deadline":1799058600.0,"thread":"b335ba727206230f67fdd856"}');
INSERT INTO "memory" VALUES('ladders','tracks','2@1799049600 facts','{"job":"2@1799049600","rule":"facts","shape":"40aae237b14d","audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"dac9bbec20c447eb11e71fb1"}');
INSERT INTO "memory" VALUES('ladders','tracks','3@1799049600 either','{"job":"3@1799049600","rule":"either","shape":"9bf1c82ccc61","audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"d302cbc7a2c0ae6766979822"}');
INSERT INTO "memory" VALUES('ladders','tracks','4@1799049600 lines','{"job":"4@1799049600","rule":"lines","shape":"d777078597ad","audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"5aa7ab381d95e3afed0cb74c"}');
INSERT INTO "memory" VALUES('ladders','tracks','5@1799049600 quantifiers','{"job":"5@1799049600","rule":"quantifiers","shape":"447fa38f5bbd","audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"d9037207960f67acbf5899cf"}');
INSERT INTO "memory" VALUES('ladders','tracks','6@1799049600 whole-job','{"job":"6@1799049600","rule":"whole-job","shape":"7cfd532150b8","audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"675ad9bec6b6aff82733f1f3"}');
INSERT INTO "memory" VALUES('ladders','tracks','7@1799049600 percentile','{"job":"7@1799049600","rule":"percentile","shape":"38f82f421c96","audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"ce88b1d71920abae2908396d"}');
INSERT INTO "memory" VALUES('ladders','tracks','8@1799049600 step-when','{"job":"8@1799049600","rule":"step-when","shape":"da3a67615a40","audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"4933c7750a0c26a3b65b4f47"}');
INSERT INTO "memory" VALUES('ladders','tracks','9@1799049600 own-metric','{"job":"9@1799049600","rule":"own-metric","shape":"812bddb4a145","audiences":"oo","step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"169a250ad8d66c68df592c3d"}');
INSERT INTO "memory" VALUES('outage','marks','breaker over','1799052000.0');
INSERT INTO "memory" VALUES('outage','marks','digest	waste	','1799049600');
INSERT INTO "memory" VALUES('outage','marks','looked','1799056500');
INSERT INTO "memory" VALUES('outage','marks','outage 1799051400.0','1799055300');
INSERT INTO "memory" VALUES('outage','marks','swept','1799053200');
INSERT INTO "memory" VALUES('outage','trips','after 1799051400.0','{"at":1799051400.0,"metric":"gpu.util","jobs":["1@1799049600","2@1799049600","3@1799049600"],"over":1799055300,"sifted":true}');
INSERT INTO "memory" VALUES('outbox','cancels','4@1799049600','{"notice":{"job":{"id":"4","label":"4","user":"cancelled","start":1799049600,"nodes":[{"name":"n4-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"},"rule":"cancel","step":1,"evidence":{"start":1799052300.0,"end":1799054100.0,"findings":["max(gpu.util) < 1% over 30m: measured 0%"],"metric":"gpu.util","kind":"percentage","stat":"max","threshold":1.0,"shown":1800.0,"strips":[{"node":"n4-0","gpu":0,"levels":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],"full":100.0,"mean":0.0,"peak":0.0,"low":true}],"parts":1,"low_parts":1,"idle_parts":1,"mean":0.0,"peak":0.0,"context":1800.0,"gpu_mean":0.0},"again":86400,"wait":0,"thread":"6a128c287385ccdd1ae42d7a"},"at":1799054100,"to":["owner"],"outcome":"cancelled"}');
INSERT INTO "memory" VALUES('outbox','cancels','5@1799050500','{"notice":{"job":{"id":"5","label":"5","user":"stuck","start":1799050500,"nodes":[{"name":"n5-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"},"rule":"cancel","step":1,"evidence":{"start":1799053200.0,"end":1799055000.0,"findings":["max(gpu.util) < 1% over 30m: measured 0%"],"metric":"gpu.util","kind":"percentage","stat":"max","threshold":1.0,"shown":1800.0,"strips":[{"node":"n5-0","gpu":0,"levels":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],"full":100.0,"mean":0.0,"peak":0.0,"low":true}],"parts":1,"low_parts":1,"idle_parts":1,"mean":0.0,"peak":0.0,"context":1800.0,"gpu_mean":0.0},"again":86400,"wait":0,"thread":"9c9903a8688c9d550f6b84e8"},"at":1799055000,"to":["owner"],"outcome":"failed"}');
INSERT INTO "memory" VALUES('outbox','cancels','6@1799051400','{"notice":{"job":{"id":"6","label":"6","user":"lingering","start":1799051400,"nodes":[{"name":"n6-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"},"rule":"cancel","step":1,"evidence":{"start":1799054100.0,"end":1799055900.0,"findings":["max(gpu.util) < 1% over 30m: measured 0%"],"metric":"gpu.util","kind":"percentage","stat":"max","threshold":1.0,"shown":1800.0,"strips":[{"node":"n6-0","gpu":0,"levels":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],"full":100.0,"mean":0.0,"peak":0.0,"low":true}],"parts":1,"low_parts":1,"idle_parts":1,"mean":0.0,"peak":0.0,"context":1800.0,"gpu_mean":0.0},"again":86400,"wait":0,"thread":"d3f0b0e986a49b413b263e12"},"at":1799055900,"to":["owner"]}');
INSERT INTO "memory" VALUES('outbox','marks','began down jobs','1799056200');
INSERT INTO "memory" VALUES('outbox','marks','began unknown blind','1799051400');
INSERT INTO "memory" VALUES('outbox','marks','digest	waste	','1799053200.0');
INSERT INTO "memory" VALUES('outbox','marks','digest	waste		times	digested','1');
INSERT INTO "memory" VALUES('outbox','marks','digest	waste		told	digested','1799053200.0');
INSERT INTO "memory" VALUES('outbox','marks','looked','1799056500');
INSERT INTO "memory" VALUES('outbox','marks','owner cancelled','1799051400');
INSERT INTO "memory" VALUES('outbox','marks','owner copied','1799051400');
INSERT INTO "memory" VALUES('outbox','marks','owner lingering','1799053200');
INSERT INTO "memory" VALUES('outbox','marks','owner refused','1799051400');
INSERT INTO "memory" VALUES('outbox','marks','owner stuck','1799052300');
INSERT INTO "memory" VALUES('outbox','marks','summary','1799053200');
INSERT INTO "memory" VALUES('outbox','marks','swept','1799053200');
INSERT INTO "memory" VALUES('outbox','marks','told down jobs','1799056500');
INSERT INTO "memory" VALUES('outbox','marks','told unknown blind','1799052300');
INSERT INTO "memory" VALUES('outbox','outbox','0bc7d84d39e91dfa7f842318','{"id":"0bc7d84d39e91dfa7f842318","kind":"cancelled","to":["owner"],"created":1799054100,"user":"cancelled","notices":[{"job":{"id":"4","label":"4","user":"cancelled","start":1799049600,"nodes":[{"name":"n4-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"},"rule":"cancel","step":1,"evidence":{"start":1799052300.0,"end":1799054100.0,"findings":["max(gpu.util) < 1% over 30m: measured 0%"],"metric":"gpu.util","kind":"percentage","stat":"max","threshold":1.0,"shown":1800.0,"strips":[{"node":"n4-0","gpu":0,"levels":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],"full":100.0,"mean":0.0,"peak":0.0,"low":true}],"parts":1,"low_parts":1,"idle_parts":1,"mean":0.0,"peak":0.0,"context":1800.0,"gpu_mean":0.0},"again":86400,"wait":0,"thread":"6a128c287385ccdd1ae42d7a"}],"tries":8,"next_try":1799057100}');
INSERT INTO "memory" VALUES('outbox','outbox','122313ed0eaa7f3e0699f07d','{"id":"122313ed0eaa7f3e0699f07d","kind":"digest","to":["owner"],"created":1799053200,"user":"digested","data":{"letters":[{"digest":"waste","user":"digested","to":["owner"],"account":"","since":1798966800.0,"until":1799053200.0,"times":1,"about":"cpu","jobs":1,"hours":{"held":4.0,"measured":4.0,"used":0.5,"idle":3.5},"worst":[{"worst":{"id":"8","start":1799049600,"end":1799051400,"user":"digested","account":"","partition":"batch","seconds":1800,"cpus":8,"cores":8.0,"mem":68719476736.0,"gpus":0,"cpu_used":1800.0,"cpu_measured":1800.0,"mem_peak":0.0,"mem_measured":0.0,"gpu_used":0.0,"gpu_measured":0.0,"gpu_zero":0.0,"time_limit":0.0,"label":"","name":"","group":"","qos":"","reservation":"","hosts":"n8-0","gpu_model":"","interactive":0,"failed":0,"cpu_peak":1.0,"mem_mean":0.0,"gpu_peak":0.0},"count":1,"hours":{"held":4.0,"measured":4.0,"used":0.5,"idle":3.5},"enough":1}],"reason":"cpu.util < 50%: is 12%","advice":""}]},"tries":9,"next_try":1799056800}');
INSERT INTO "memory" VALUES('outbox','outbox','1b145b138a7081d5825d0d49','{"id":"1b145b138a7081d5825d0d49","kind":"admin","to":["admins"],"created":1799051400,"data":{"topic":"refused","owner":"refused","refused":{"refused@example.edu":"the mail relay 127.0.0.1:51223 answered 550 no such user"}},"tries":10,"next_try":1799057100}');
INSERT INTO "memory" VALUES('outbox','outbox','495ea2a4ceafd3c77c90c75c','{"id":"495ea2a4ceafd3c77c90c75c","kind":"admin","to":["admins"],"created":1799052300,"data":{"topic":"unknown","rule":"blind","since":1799051400,"unknown":1,"of":1,"causes":{"no gpu.util data":1}},"tries":10,"next_try":1799057100}');
INSERT INTO "memory" VALUES('outbox','outbox','4a4898411dd9ac291a335903','{"id":"4a4898411dd9ac291a335903","kind":"admin","to":["admins"],"created":1799056500,"data":{"topic":"down","source":"jobs","since":1799056200,"why":"Slurm is down"},"tries":1,"next_try":1799056500}');
INSERT INTO "memory" VALUES('outbox','outbox','52e7ac802825c3a6cdf89147','{"id":"52e7ac802825c3a6cdf89147","kind":"summary","to":["admins"],"created":1799053200,"data":{"counts":{"running":8,"low":6,"ok":0,"young":1,"exempt":0,"unknown":1,"unmatched":0},"more":0,"low":[{"job":"1","user":"waiting","name":"train","cpus":8,"gpus":1,"rule":"idle","reason":"max(gpu.util) < 1% over 30m: measured 0%"},{"job":"2","user":"copied","name":"","cpus":8,"gpus":1,"rule":"copied","reason":"max(gpu.util) < 1% over 30m: measured 0%"},{"job":"3","user":"refused","name":"","cpus":8,"gpus":1,"rule":"idle","reason":"max(gpu.util) < 1% over 30m: measured 0%"},{"job":"4","user":"cancelled","name":"","cpus":8,"gpus":1,"rule":"cancel","reason":"max(gpu.util) < 1% over 30m: measured 0%"},{"job":"5","user":"stuck","name":"","cpus":8,"gpus":1,"rule":"cancel","reason":"max(gpu.util) < 1% over 30m: measured 0%"},{"job":"6","user":"lingering","name":"","cpus":8,"gpus":1,"rule":"cancel","reason":"max(gpu.util) < 1% over 30m: measured 0%"}]},"tries":9,"next_try":1799056800}');
INSERT INTO "memory" VALUES('outbox','outbox','724ef061b2d0b8dc3fb84a30','{"id":"724ef061b2d0b8dc3fb84a30","kind":"admin","to":["admins"],"created":1799055000,"data":{"topic":"cancel failed","job":"5","owner":"stuck","why":"scancel failed"},"tries":6,"next_try":1799056800}');
INSERT INTO "memory" VALUES('outbox','outbox','c1279458403d966f047a5c71','{"id":"c1279458403d966f047a5c71","kind":"notice","to":["owner","admins"],"created":1799051400,"user":"copied","notices":[{"job":{"id":"2","label":"2","user":"copied","start":1799049600,"nodes":[{"name":"n2-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"copied"},"rule":"copied","step":0,"evidence":{"start":1799049600.0,"end":1799051400.0,"findings":["max(gpu.util) < 1% over 30m: measured 0%"],"metric":"gpu.util","kind":"percentage","stat":"max","threshold":1.0,"shown":1800.0,"strips":[{"node":"n2-0","gpu":0,"levels":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],"full":100.0,"mean":0.0,"peak":0.0,"low":true}],"parts":1,"low_parts":1,"idle_parts":1,"mean":0.0,"peak":0.0,"context":1800.0,"gpu_mean":0.0},"again":86400}],"tries":10,"next_try":1799056800,"done":{"copied@example.edu":true},"settled":1799051400}');
INSERT INTO "memory" VALUES('outbox','outbox','e0ad3ae9c0d9441119ac3050','{"id":"e0ad3ae9c0d9441119ac3050","kind":"notice","to":["owner"],"created":1799054100,"user":"unwarned","notices":[{"job":{"id":"9","label":"9","user":"unwarned","start":1799052300,"nodes":[{"name":"n9-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"},"rule":"cancel","step":0,"evidence":{"start":1799052300.0,"end":1799054100.0,"findings":["max(gpu.util) < 1% over 30m: measured 0%"],"metric":"gpu.util","kind":"percentage","stat":"max","threshold":1.0,"shown":1800.0,"strips":[{"node":"n9-0","gpu":0,"levels":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],"full":100.0,"mean":0.0,"peak":0.0,"low":true}],"parts":1,"low_parts":1,"idle_parts":1,"mean":0.0,"peak":0.0,"context":1800.0,"gpu_mean":0.0},"again":86400,"wait":2700.0}],"tries":7,"next_try":1799056500}');
INSERT INTO "memory" VALUES('outbox','outbox','e56e593c6afa0a00a374e578','{"id":"e56e593c6afa0a00a374e578","kind":"notice","to":["owner"],"created":1799051400,"user":"waiting","notices":[{"job":{"id":"1","label":"1","user":"waiting","start":1799049600,"nodes":[{"name":"n1-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"name":"train","partition":"idle"},"rule":"idle","step":0,"evidence":{"start":1799049600.0,"end":1799051400.0,"findings":["max(gpu.util) < 1% over 30m: measured 0%"],"metric":"gpu.util","kind":"percentage","stat":"max","threshold":1.0,"shown":1800.0,"strips":[{"node":"n1-0","gpu":0,"levels":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],"full":100.0,"mean":0.0,"peak":0.0,"low":true}],"parts":1,"low_parts":1,"idle_parts":1,"mean":0.0,"peak":0.0,"context":1800.0,"gpu_mean":0.0},"again":86400}],"tries":9,"next_try":1799055900}');
INSERT INTO "memory" VALUES('outbox','tracks','1@1799049600 idle','{"job":"1@1799049600","rule":"idle","shape":"d8139e864aad","audiences":"o","clock":1799051400,"paused":1799056200,"waiting":"e56e593c6afa0a00a374e578"}');
INSERT INTO "memory" VALUES('outbox','tracks','2@1799049600 copied','{"job":"2@1799049600","rule":"copied","shape":"d8139e864aad","audiences":"o","step":1,"clock":1799051400,"paused":1799056200,"told":{"0":[1799051400,1]},"thread":"c1279458403d966f047a5c71"}');
INSERT INTO "memory" VALUES('outbox','tracks','3@1799049600 idle','{"job":"3@1799049600","rule":"idle","shape":"d8139e864aad","audiences":"o","step":1,"clock":1799051400,"paused":1799056200,"told":{"0":[1799051400,1]},"thread":"4441fe81cfb92597f2fecd99"}');
INSERT INTO "memory" VALUES('outbox','tracks','4@1799049600 cancel','{"job":"4@1799049600","rule":"cancel","shape":"a19059e5d733!","audiences":"oo","closed":1799054400,"step":1,"clock":1799051400,"told":{"0":[1799051400,1]},"thread":"6a128c287385ccdd1ae42d7a"}');
INSERT INTO "memory" VALUES('outbox','tracks','5@1799050500 cancel','{"job":"5@1799050500","rule":"cancel","shape":"a19059e5d733!","audiences":"oo","step":1,"clock":1799052300,"paused":1799056200,"told":{"0":[1799052300,1]},"deadline":1799055000.0,"thread":"9c9903a8688c9d550f6b84e8"}');
INSERT INTO "memory" VALUES('outbox','tracks','6@1799051400 cancel','{"job":"6@1799051400","rule":"cancel","shape":"a19059e5d733!","audiences":"oo","step":1,"clock":1799053200,"paused":1799056200,"told":{"0":[1799053200,1]},"deadline":1799055900.0,"thread":"d3f0b0e986a49b413b263e12"}');
INSERT INTO "memory" VALUES('outbox','tracks','9@1799052300 cancel','{"job":"9@1799052300","rule":"cancel","shape":"a19059e5d733!","audiences":"oo","clock":1799054100,"paused":1799056200,"waiting":"e0ad3ae9c0d9441119ac3050"}');
CREATE TABLE notes (cluster TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (cluster, key));
INSERT INTO "notes" VALUES('ladders','longest run','1860');
INSERT INTO "notes" VALUES('ladders','aged','1799053200');
INSERT INTO "notes" VALUES('ladders','listed','1799056500');
INSERT INTO "notes" VALUES('ladders','status','{"at":1799056500,"seconds":0,"sources":["jobs","demo"],"failures":{},"jobs":{"running":14,"low":11,"ok":1,"young":0,"exempt":2,"unknown":0,"unmatched":0}}');
INSERT INTO "notes" VALUES('outbox','undelivered','"the mail relay 127.0.0.1:51223 answered 450 try again later"');
INSERT INTO "notes" VALUES('outbox','aged','1799053200');
INSERT INTO "notes" VALUES('outbox','longest run','4860');
INSERT INTO "notes" VALUES('outbox','listed','1799055900');
INSERT INTO "notes" VALUES('outbox','status','{"at":1799056500,"seconds":0,"sources":["jobs","demo"],"failures":{"jobs":"Slurm is down","mail":"mail is waiting: the mail relay 127.0.0.1:51223 answered 450 try again later"},"jobs":{"running":7,"low":0,"ok":0,"young":0,"exempt":0,"unknown":7,"unmatched":0}}');
INSERT INTO "notes" VALUES('hold','undelivered','"the mail relay 127.0.0.1:36955 answered 450 try again later"');
INSERT INTO "notes" VALUES('hold','aged','1799053200');
INSERT INTO "notes" VALUES('hold','listed','1799056500');
INSERT INTO "notes" VALUES('hold','status','{"at":1799056500,"seconds":0,"sources":["jobs","demo"],"failures":{"mail":"mail is waiting: the mail relay 127.0.0.1:36955 answered 450 try again later"},"jobs":{"running":3,"low":3,"ok":0,"young":0,"exempt":0,"unknown":0,"unmatched":0}}');
INSERT INTO "notes" VALUES('outage','aged','1799053200');
INSERT INTO "notes" VALUES('outage','listed','1799056500');
INSERT INTO "notes" VALUES('outage','status','{"at":1799056500,"seconds":0,"sources":["jobs","demo"],"failures":{},"jobs":{"running":4,"low":0,"ok":0,"young":4,"exempt":0,"unknown":0,"unmatched":0}}');
CREATE TABLE runs (
        cluster TEXT, job TEXT, seen REAL, id TEXT NOT NULL, label TEXT NOT NULL,
        start INTEGER NOT NULL, end REAL, record TEXT NOT NULL, PRIMARY KEY (cluster, job, seen)
    );
INSERT INTO "runs" VALUES('ladders','1@1799049600',1799049600.0,'1','1',1799049600,NULL,'{"id":"1","label":"1","user":"warned","start":1799049600,"nodes":[{"name":"n1-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"}');
INSERT INTO "runs" VALUES('ladders','2@1799049600',1799049600.0,'2','2',1799049600,NULL,'{"id":"2","label":"2","user":"facts","start":1799049600,"nodes":[{"name":"n2-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"facts"}');
INSERT INTO "runs" VALUES('ladders','3@1799049600',1799049600.0,'3','3',1799049600,NULL,'{"id":"3","label":"3","user":"either","start":1799049600,"nodes":[{"name":"n3-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"either"}');
INSERT INTO "runs" VALUES('ladders','4@1799049600',1799049600.0,'4','4',1799049600,NULL,'{"id":"4","label":"4","user":"lines","start":1799049600,"nodes":[{"name":"n4-0","cpus":8,"cores":8,"mem":68719476736}],"partition":"lines"}');
INSERT INTO "runs" VALUES('ladders','5@1799049600',1799049600.0,'5','5',1799049600,NULL,'{"id":"5","label":"5","user":"quantifiers","start":1799049600,"nodes":[{"name":"n5-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]},{"name":"n5-1","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"quantifiers"}');
INSERT INTO "runs" VALUES('ladders','6@1799049600',1799049600.0,'6','6',1799049600,NULL,'{"id":"6","label":"6","user":"whole-job","start":1799049600,"nodes":[{"name":"n6-0","cpus":8,"cores":8,"mem":68719476736}],"partition":"whole-job"}');
INSERT INTO "runs" VALUES('ladders','7@1799049600',1799049600.0,'7','7',1799049600,NULL,'{"id":"7","label":"7","user":"percentile","start":1799049600,"nodes":[{"name":"n7-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"percentile"}');
INSERT INTO "runs" VALUES('ladders','8@1799049600',1799049600.0,'8','8',1799049600,NULL,'{"id":"8","label":"8","user":"step-when","start":1799049600,"nodes":[{"name":"n8-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"step-when"}');
INSERT INTO "runs" VALUES('ladders','9@1799049600',1799049600.0,'9','9',1799049600,NULL,'{"id":"9","label":"9","user":"own-metric","start":1799049600,"nodes":[{"name":"n9-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"own-metric"}');
INSERT INTO "runs" VALUES('ladders','10@1799049600',1799049600.0,'10','10',1799049600,NULL,'{"id":"10","label":"10","user":"shadow","start":1799049600,"nodes":[{"name":"n10-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"shadow"}');
INSERT INTO "runs" VALUES('ladders','11@1799049600',1799049600.0,'11','11',1799049600,NULL,'{"id":"11","label":"11","user":"reminder","start":1799049600,"nodes":[{"name":"n11-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"reminder"}');
INSERT INTO "runs" VALUES('ladders','13@1799049600',1799049600.0,'13','13',1799049600,NULL,'{"id":"13","label":"13","user":"admin-snoozed","start":1799049600,"nodes":[{"name":"n13-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"reminder"}');
INSERT INTO "runs" VALUES('ladders','14@1799049600',1799049600.0,'14','14',1799049600,NULL,'{"id":"14","label":"14","user":"relapsed","start":1799049600,"nodes":[{"name":"n14-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"percentile"}');
INSERT INTO "runs" VALUES('ladders','15@1799049600',1799049600.0,'15','15',1799049600,1799051400.0,'{"id":"15","label":"15","user":"digested","start":1799049600,"nodes":[{"name":"n15-0","cpus":8,"cores":8,"mem":68719476736}],"partition":"batch"}');
INSERT INTO "runs" VALUES('ladders','12@1799050500',1799050500.0,'12','12',1799050500,NULL,'{"id":"12","label":"12","user":"self-snoozed","start":1799050500,"nodes":[{"name":"n12-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel","comment":"alerter:snooze=2h"}');
INSERT INTO "runs" VALUES('outbox','1@1799049600',1799049600.0,'1','1',1799049600,NULL,'{"id":"1","label":"1","user":"waiting","start":1799049600,"nodes":[{"name":"n1-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"name":"train","partition":"idle"}');
INSERT INTO "runs" VALUES('outbox','2@1799049600',1799049600.0,'2','2',1799049600,NULL,'{"id":"2","label":"2","user":"copied","start":1799049600,"nodes":[{"name":"n2-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"copied"}');
INSERT INTO "runs" VALUES('outbox','3@1799049600',1799049600.0,'3','3',1799049600,NULL,'{"id":"3","label":"3","user":"refused","start":1799049600,"nodes":[{"name":"n3-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"idle"}');
INSERT INTO "runs" VALUES('outbox','4@1799049600',1799049600.0,'4','4',1799049600,1799054400.0,'{"id":"4","label":"4","user":"cancelled","start":1799049600,"nodes":[{"name":"n4-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"}');
INSERT INTO "runs" VALUES('outbox','7@1799049600',1799049600.0,'7','7',1799049600,NULL,'{"id":"7","label":"7","user":"unmeasured","start":1799049600,"nodes":[{"name":"n7-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"blind"}');
INSERT INTO "runs" VALUES('outbox','8@1799049600',1799049600.0,'8','8',1799049600,1799051400.0,'{"id":"8","label":"8","user":"digested","start":1799049600,"nodes":[{"name":"n8-0","cpus":8,"cores":8,"mem":68719476736}],"partition":"batch"}');
INSERT INTO "runs" VALUES('outbox','5@1799050500',1799050500.0,'5','5',1799050500,NULL,'{"id":"5","label":"5","user":"stuck","start":1799050500,"nodes":[{"name":"n5-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"}');
INSERT INTO "runs" VALUES('outbox','6@1799051400',1799051400.0,'6','6',1799051400,NULL,'{"id":"6","label":"6","user":"lingering","start":1799051400,"nodes":[{"name":"n6-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"}');
INSERT INTO "runs" VALUES('outbox','9@1799052300',1799052300.0,'9','9',1799052300,NULL,'{"id":"9","label":"9","user":"unwarned","start":1799052300,"nodes":[{"name":"n9-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}],"partition":"cancel"}');
INSERT INTO "runs" VALUES('hold','1@1799049600',1799049600.0,'1','1',1799049600,NULL,'{"id":"1","label":"1","user":"ada","start":1799049600,"nodes":[{"name":"n1-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}]}');
INSERT INTO "runs" VALUES('hold','2@1799049600',1799049600.0,'2','2',1799049600,NULL,'{"id":"2","label":"2","user":"ben","start":1799049600,"nodes":[{"name":"n2-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}]}');
INSERT INTO "runs" VALUES('hold','3@1799049600',1799049600.0,'3','3',1799049600,NULL,'{"id":"3","label":"3","user":"chen","start":1799049600,"nodes":[{"name":"n3-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}]}');
INSERT INTO "runs" VALUES('outage','1@1799049600',1799049600.0,'1','1',1799049600,NULL,'{"id":"1","label":"1","user":"ada","start":1799049600,"nodes":[{"name":"n1-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}]}');
INSERT INTO "runs" VALUES('outage','2@1799049600',1799049600.0,'2','2',1799049600,NULL,'{"id":"2","label":"2","user":"ben","start":1799049600,"nodes":[{"name":"n2-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}]}');
INSERT INTO "runs" VALUES('outage','3@1799049600',1799049600.0,'3','3',1799049600,NULL,'{"id":"3","label":"3","user":"chen","start":1799049600,"nodes":[{"name":"n3-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}]}');
INSERT INTO "runs" VALUES('outage','4@1799055900',1799055900.0,'4','4',1799055900,NULL,'{"id":"4","label":"4","user":"dara","start":1799055900,"nodes":[{"name":"n4-0","cpus":8,"cores":8,"mem":68719476736,"gpus":[{"index":0,"model":"a100"}]}]}');
CREATE TABLE snoozes (
        cluster TEXT, key TEXT, value TEXT, until REAL NOT NULL, reason TEXT NOT NULL,
        by TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (cluster, key, value)
    );
INSERT INTO "snoozes" VALUES('ladders','user','admin-snoozed',1799058000.0,'ticket 7','root',1799049600.0);
CREATE TABLE subtasks (
        cluster TEXT, id TEXT, start INTEGER, name TEXT, cpu_used REAL, mem_peak REAL,
        PRIMARY KEY (cluster, id, start, name)
    ) WITHOUT ROWID;
CREATE INDEX runs_by_end ON runs (cluster, end);
CREATE INDEX runs_by_id ON runs (cluster, id);
CREATE INDEX runs_by_label ON runs (cluster, label);
CREATE INDEX events_by_job ON events (cluster, job);
CREATE INDEX history_unaccounted ON history (cluster, id) WHERE NOT accounted;
COMMIT;
PRAGMA application_id = 1634497140;
PRAGMA user_version = 1;
