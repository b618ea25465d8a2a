model:
  layers:
    - {name: words, type: data}
    - {type: embedding, size: 2}
    - {type: gru, size: 2}
    - {name: out, type: fc}
    - {name: y, type: data}
    - {type: crf, inputs: [out, y]}
data:
  train: train.txt
  validation: 0.2
  columns:
    - {layer: words, column: 1}
    - {layer: y, column: 2}
optimizer: {learning_rate: 0.02, average_decay: 0.5}
training: {batch_size: 8, num_passes: 2}
