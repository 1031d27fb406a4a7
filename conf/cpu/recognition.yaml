# Meme, sticker or non-meme: the builtin recognizer, corrected by your labels. docs/recognition.md explains each key.
task: recognition
descriptor: builtin
classifier: auto
decision: {ratio: 1, threshold: 0}
label_counts: [30, 100, 300]
