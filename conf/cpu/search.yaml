# SigLIP 2, with its texts mapped to suit your annotations. docs/recognition.md explains each key.
task: search
sight: builtin
