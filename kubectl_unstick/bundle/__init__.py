"""Files that build.py copies into the one-file build. The plugin itself imports none of them."""
