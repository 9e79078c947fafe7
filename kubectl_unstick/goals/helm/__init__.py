"""The goals of a Helm release: unlock it, repair it, uninstall it or forget it."""
