"""A real sshd on each of a light lab's hosts, and a real Slurm across them.

Both switch users if they are root, which the lab's one user cannot. So they run as an ordinary one.
"""

import sys
from pathlib import Path

from harness import BUILD, read_until, run, wait_until

AS_USER = """mount --bind "$0/passwd" /etc/passwd; mount --bind "$0/group" /etc/group
exec unshare --map-user=1000 --map-group=1000 env HOME="$0" USER=operator "$@" """


class Cluster:
    def __init__(self, lab):
        self.lab = lab
        self.folder = lab.folder
        self.addresses = dict(entry.rsplit(":", 1)[0].split("=") for entry in lab.hosts.split(","))
        self.write("passwd", f"root:x:0:0::/:/bin/sh\noperator:x:1000:1000::{lab.folder}:/bin/sh\n")
        self.write("group", "root:x:0:\noperator:x:1000:\n")

    def write(self, name, text):
        (self.folder / name).write_text("".join(line.strip() + "\n" for line in text.splitlines()))
        return self.folder / name

    def as_user(self, *command):
        return ["unshare", "--mount", "sh", "-ec", AS_USER, self.folder,
                "env", "-u", "CROSSTALK_HOSTS", "-u", "CROSSTALK_KEY_FILE",
                f"CROSSTALK_SSH=ssh -F {self.folder}/ssh_config",
                f"SLURM_CONF={self.folder}/slurm.conf", *command]

    def with_kubectl(self, *command):
        """The stand-in enters the lab's hosts, which the ordinary user may not do."""
        return ["env", "-u", "CROSSTALK_HOSTS", "-u", "CROSSTALK_KEY_FILE", f"HOME={self.folder}",
                f"CROSSTALK_KUBECTL={sys.executable} -B {Path(__file__).parent}/kubectl.py",
                *command]

    def run(self, *command):
        return self.lab.run(*self.as_user(*command))

    def cache_of(self, host):
        """The first host has a folder of its own, and the others share one."""
        return self.folder / ("own-cache" if host == "h1" else "shared-cache")

    def start_sshd(self):
        for name in ("host_key", "user_key"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name)
        options = {
            "HostKey": self.folder / "host_key", "AuthorizedKeysFile": self.folder / "user_key.pub",
            "StrictModes": "no", "UsePAM": "no", "PidFile": "none", "Port": 2222,
        }
        # Newer releases are in three programs.
        for name in ("session", "auth"):
            if (helper := BUILD / f"sshd/usr/lib/openssh/sshd-{name}").exists():
                options[f"Sshd{name.title()}Path"] = helper
        config = self.write("sshd_config", "\n".join(f"{k} {v}" for k, v in options.items()))
        self.write("ssh_config", "".join(
            f"Host {name} far-{name}\nHostName {address}\n"
            for name, address in self.addresses.items()
        ) + f"""Host far-*
                ProxyJump h1
                Host *
                Port 2222
                IdentityFile {self.folder}/user_key
                UserKnownHostsFile /dev/null
                StrictHostKeyChecking no
                LogLevel ERROR""")
        for host in self.addresses:
            sshd = self.as_user(BUILD / "sshd/usr/sbin/sshd", "-D", "-e", "-f", config,
                                "-o", f"SetEnv XDG_CACHE_HOME={self.cache_of(host)}")
            read_until(self.lab.start(*self.lab.on(host, *sshd)).stderr, "listening")

    def start_slurm(self):
        self.write("munge.key", "k" * 64).chmod(0o600)
        # The lab has no cgroups, and this plugin is the one that does not look for them.
        self.write("cgroup.conf", "CgroupPlugin=cgroup/v1")
        self.write("slurm.conf", f"""ClusterName=lab
            SlurmctldHost={run("hostname", "-s").stdout.strip()}(198.19.1.1)
            SlurmUser=operator
            SlurmdUser=operator
            AuthInfo=socket=/run/munge.socket
            StateSaveLocation={self.folder}/slurmctld
            SlurmdSpoolDir=/run/slurmd-%n
            SlurmctldPidFile=/run/slurmctld.pid
            SlurmdPidFile=/run/slurmd-%n.pid
            SlurmctldLogFile={self.folder}/slurmctld.log
            SlurmdLogFile={self.folder}/slurmd-%n.log
            ProctrackType=proctrack/linuxproc
            MpiDefault=none
            MailProg=/bin/true
            SlurmdParameters=config_overrides
            NodeName=h[1-{len(self.addresses)}] NodeAddr=198.19.0.[1-{len(self.addresses)}]
            PartitionName=all Nodes=ALL Default=yes""")
        self.lab.check(*self.as_user(
            "munged", "--force", f"--key-file={self.folder}/munge.key", "--log-file=/run/munge.log",
            "--socket=/run/munge.socket", "--pid-file=/run/munge.pid",
            "--seed-file=/run/munge.seed",
        ))
        self.lab.check(*self.as_user("slurmctld"))
        for host in self.addresses:
            self.lab.check(*self.lab.on(host, *self.as_user("slurmd", "-N", host)))
        idle = f"{len(self.addresses)} idle"
        wait_until(lambda: self.run("sinfo", "-h", "-o", "%D %T").stdout.strip() == idle)
