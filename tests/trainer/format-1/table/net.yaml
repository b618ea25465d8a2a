model:
  layers:
    - {name: note, type: data}
    - {type: embedding, size: 2}
    - {name: words, type: average}
    - {name: table, type: data}
    - {type: fc, size: 4, active_type: relu, inputs: [table, words]}
    - {name: out, type: fc, active_type: softmax}
    - {name: y, type: data}
    - {type: cross_entropy, inputs: [out, y]}
data:
  train: train.csv
  validation: 0.2
  columns:
    - {layer: table, type: number, column: price}
    - {layer: table, type: category, column: shop}
    - {layer: table, type: date, column: day, parts: [trend, year]}
    - {layer: note, type: text, column: note, pairs: 8}
    - {layer: y, type: category, column: "y"}
optimizer: {learning_rate: 0.02, average_decay: 0.5}
training: {batch_size: 8, num_passes: 2}
