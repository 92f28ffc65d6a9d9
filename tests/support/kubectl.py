"""A stand-in for kubectl, whose pods are the lab's hosts. It runs within the lab."""

import argparse
import json
import os
import sys

from harness import CROSSTALK_LAB

API_SERVER = "198.19.1.1"


def pod(name, app, node=None, phase="Running"):
    return {"metadata": {"name": name, "labels": {"app": app}}, "status": {"phase": phase},
            "spec": {"nodeName": node} if node else {}}


PODS = [pod("job-x", "job", "h2"), pod("job-y", "job", "h1"), pod("job-z", "job", "h3"),
        pod("job-done", "job", "h1", "Succeeded"), pod("late-x", "late", "h1"),
        pod("late-y", "late", "h2"), pod("late-z", "late", phase="Pending")]

parser = argparse.ArgumentParser()
for flag in ("--selector", "--namespace", "-o"):
    parser.add_argument(flag)
parser.add_argument("-i", action="store_true")
parser.add_argument("words", nargs=2)
end = [*sys.argv, "--"].index("--")
given = parser.parse_intermixed_args(sys.argv[1:end])
pods = PODS if given.namespace == "training" else []

if given.words == ["get", "pods"]:
    json.dump({"items": [each for each in pods
                         if given.selector == "app=" + each["metadata"]["labels"]["app"]]},
              sys.stdout, indent=4)
else:
    (chosen,) = [each for each in pods if given.words == ["exec", each["metadata"]["name"]]]
    if "nodeName" not in chosen["spec"]:
        sys.exit(f"Error from server (BadRequest): pod {given.words[1]} has no host assigned")
    assert given.i
    os.execv(CROSSTALK_LAB, [CROSSTALK_LAB, "exec", chosen["spec"]["nodeName"], "--", "env",
                             f"KUBERNETES_SERVICE_HOST={API_SERVER}", *sys.argv[end + 1:]])
