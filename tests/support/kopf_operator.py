"""A real operator, for `kopf run`. Its cleanup fails for as long as a widget says so."""

import os

import kopf


@kopf.on.delete(os.environ["WIDGET_GROUP"], "v1", "widgets")
def clean_up(spec, **_):
    if spec.get("full"):
        raise kopf.TemporaryError("the bucket is not empty", delay=3600)
