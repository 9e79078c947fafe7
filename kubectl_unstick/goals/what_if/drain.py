from kubectl_unstick.goals.what_if.deletion import forecast as forecast
