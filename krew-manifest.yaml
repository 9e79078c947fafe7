# build.py keeps version, uri and sha256 up to date.
# The uri is a PLACEHOLDER: the project has no public home yet. To publish your own index, run
# `python3 build.py --base-url URL --index DIR`; see docs/install.md.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: unstick
spec:
  version: v0.3.0
  shortDescription: Free stuck namespaces, volumes and Helm releases
  description: |
    Finds out why a namespace, volume, Helm release or any other object is
    stuck, shows a plan, asks, takes the least destructive step that works,
    and verifies the result. Each object is saved before it is changed.
  caveats: |
    Needs Python 3.9 or later on PATH.
  platforms:
    - selector:
        matchExpressions:
          - key: os
            operator: In
            values: [darwin, linux]
      uri: https://placeholder.invalid/kubectl-unstick-0.3.0.tar.gz
      sha256: "3606ffe1df04681c5949fbca160598827eb998a93e9c86d1dd1a147db583ce2c"
      bin: kubectl-unstick
