# A BiLSTM-CRF chunker for CoNLL-2000, on words and part-of-speech tags.
# Name the files with --set data.train=train.txt --set data.test=test.txt.
model:
  layers:
    - {name: words, type: data}
    - {name: word_vectors, type: embedding, size: 50}
    - {name: pos, type: data}
    - {name: pos_vectors, type: embedding, size: 32}
    - {type: concat, inputs: [word_vectors, pos_vectors], drop_rate: 0.5}
    - {type: lstm, size: 160, bidirectional: true, drop_rate: 0.5}
    - {name: scores, type: fc}
    - {name: tags, type: data}
    - {name: cost, type: crf, inputs: [scores, tags]}
    - {name: best, type: crf_decoding, inputs: [{input_layer_name: scores, input_parameter_name: _cost.w0}]}
  parameters:
    - {name: _word_vectors.w0, initial_std: 0.1}
data:
  columns:
    - {layer: words, column: 1, lowercase: true, min_count: 3}
    - {layer: pos, column: 2}
    - {layer: tags, column: 3}
  validation: 0.1
optimizer: {learning_method: adam, learning_rate: 6e-3, learning_rate_schedule: cosine, gradient_clipping_norm: 5}
training: {batch_size: 32, num_passes: 10, seed: 1}
