# kubectl-unstick in k9s 0.50 or later. Copy this file to k9s/plugins/unstick.yaml in
# $XDG_CONFIG_HOME, or else in ~/.config (Linux) or ~/Library/Application Support (macOS).
#
# k9s pastes values into the arguments as text, so no shell may see them.
plugins:
  unstick-why:
    shortCut: Shift-W
    description: Why stuck?
    scopes: [all]
    command: kubectl
    background: false
    args:
      - unstick
      - why
      - $RESOURCE_NAME.$RESOURCE_GROUP/$NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT
      - --kubeconfig=$KUBECONFIG
      - --k9s-user=$USER
      - --k9s-groups=$GROUPS
      - --pause
  unstick:
    shortCut: Shift-Y
    description: Unstick
    scopes: [all]
    # k9s hides it in read-only mode. It shows its plan and asks, as it does in a shell.
    dangerous: true
    command: kubectl
    background: false
    args:
      - unstick
      - $RESOURCE_NAME.$RESOURCE_GROUP/$NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT
      - --kubeconfig=$KUBECONFIG
      - --k9s-user=$USER
      - --k9s-groups=$GROUPS
      - --pause
