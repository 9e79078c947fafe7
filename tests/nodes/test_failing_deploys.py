"""What real kubelets and the real scheduler report of deploys that fail, and our answer to each."""

from support.cluster import dig
from support.containers import IDLE, SERVE, SERVING, container, pod_spec, statuses
from support.waiting import wait_for

SECRET = "hunter2"


def answer_says(plugin, ns, target, *words):
    """Once the cluster has got that far. The first line alone must have all the words."""

    def look():
        report = plugin.now(f"why {target} -n {ns} -o json", code=None)
        assert SECRET not in report.stdout + report.stderr
        [result] = report.json["results"]
        print(result["answer"])
        cause = result["answer"].splitlines()[0]
        return all(word in cause for word in words) and result

    result = wait_for(look, f"{target} to be told as {words}")
    assert result["exitCode"] == 3
    return result["answer"]


def test_answer_names_the_thing_and_the_setting_at_fault(plugin, real, ns):
    often = {"periodSeconds": 1, "failureThreshold": 2}
    page = {"httpGet": {"path": "/absent", "port": 8080}, **often}
    wrong_port = {"tcpSocket": {"port": 9090}, **often}
    talks = {"exec": {"command": ["sh", "-c", f"echo {SECRET}; exit 1"]}, **often}
    hog = container("tail /dev/zero", resources={"limits": {"memory": "32Mi"}})
    settings = [{"name": "conf", "configMap": {"name": "settings"}}]
    reads = container(volumeMounts=[{"name": "conf", "mountPath": "/conf"}])
    login = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "login", "key": "key"}}}]
    deploys = {
        "config": (pod_spec(reads, volumes=settings), "configmap/settings does not exist"),
        "secret": (container(env=login), "secret/login does not exist"),
        "account": (pod_spec(IDLE, serviceAccountName="bot"), "serviceaccount/bot does not exist"),
        "big": (container(resources={"requests": {"cpu": "640"}}), "cpu: it requests 640, but"),
        "picky": (pod_spec(IDLE, nodeSelector={"disk": "ssd"}), "nodeSelector disk=ssd"),
        "never": (container(image="app.invalid/app:1", imagePullPolicy="Never"), "is Never"),
        "command": (container(command=["/absent"]), 'command "/absent": no such file'),
        "init": (pod_spec(IDLE, initContainers=[container(name="db")]), "db has not ended after"),
        "page": (container(SERVE, readinessProbe=page), "GET /absent on port 8080", "404"),
        "talks": (container(readinessProbe=talks), "readiness probe", "(exec sh ...) fails"),
        "port": (container(SERVE, livenessProbe=wrong_port), "liveness", "9090", "refused"),
        "hog": (hog, "OOMKilled", "32Mi"),
    }
    for name, (pod, *_) in deploys.items():
        real.deployment(name, pod)
    real.job("migrate", pod_spec("true", container(name="proxy")))

    for name, (_, *words) in deploys.items():
        answer_says(plugin, ns, f"deploy/{name}", *words)
    answer = answer_says(plugin, ns, "job/migrate", "main has finished", "proxy still runs")
    assert "restartPolicy: Always" in answer


def test_new_revision_crashes_and_the_printed_command_undoes_it(cluster, plugin, real, ns):
    web = real.deployment("web", container(SERVE, readinessProbe=SERVING))
    real.ready("web")
    real.set_script(web, f"echo bad password {SECRET}; exit 3")
    real.wait("web", lambda pod: any(each["restartCount"] > 1 for each in statuses(pod)))

    answer = answer_says(plugin, ns, "deploy/web", "keeps crashing with exit code 3")

    assert "only the new revision fails. It changed command" in answer
    piped = plugin.now(f"why deploy/web -n {ns}", code=3)
    assert piped.stderr.startswith("Cause: pod/web-")
    assert SECRET not in piped.stdout + piped.stderr
    asked = plugin.now(f"why deploy/web -n {ns} --logs", code=3)
    assert f"It last wrote: bad password {SECRET}" in asked.stderr

    cluster.kubectl(*answer.partition("To go back: kubectl ")[2].split())

    assert dig(cluster.get(web), "spec.template.spec") == dig(web, "spec.template.spec")
