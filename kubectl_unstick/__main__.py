from kubectl_unstick.cli.main import main

main()
