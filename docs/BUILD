exports_files(["settings.md"])
