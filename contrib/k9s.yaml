# kubectl-unstick in k9s 0.50 or later. Copy this file to ~/.config/k9s/plugins/unstick.yaml.
#
# k9s pastes values into arguments as text, so they follow the script and are never part of it.
# The script uses no named variable, because k9s would replace one such as "name" too. It keeps the
# answer on the screen until you press Enter. At Ctrl-C k9s kills only the script, so a run can
# still clean up.
plugins:
  unstick-why:
    shortCut: Shift-W
    description: Why stuck?
    scopes: [all]
    command: sh
    args:
      - -c
      - &script |
        KUBECONFIG=$1 kubectl unstick $7 "$2${3:+.$3}/$4" --namespace="${5#-}" --context="$6"
        printf '\nPress Enter to go back to k9s. '
        read -r _
      - sh
      - $KUBECONFIG
      - $RESOURCE_NAME
      - $RESOURCE_GROUP
      - $NAME
      - $NAMESPACE
      - $CONTEXT
      - why
  unstick:
    shortCut: Shift-Y
    description: Unstick
    scopes: [all]
    # k9s hides it in read-only mode. It shows its plan and asks, as it does in a shell.
    dangerous: true
    command: sh
    args:
      - -c
      - *script
      - sh
      - $KUBECONFIG
      - $RESOURCE_NAME
      - $RESOURCE_GROUP
      - $NAME
      - $NAMESPACE
      - $CONTEXT
