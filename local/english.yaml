# The bundled models have more data than most experiments, and every phone of English to model.
training: {recordings: 1800}
verifiers:
  supervector:
    dimensions: 36       # keeps the file under 10 MB
    channels: 48
    pairs: 9000
    least_spread: 0.045  # its callers may be unlike all of its cohort
  # The calibration's real calls can then stand for a phrase that nobody else has said.
  template: &unheard
    unheard_words: [operator, thinkengine, onword, wildfire, voyager]
    takes: 8000
    eigenvoices: 26
  template-mel: *unheard
  template-whisper: {<<: *unheard, eigenvoices: 20}
  supervector-whisper: {dimensions: 80, channels: 48, pairs: 6000, least_spread: 0.045}
# Any two voices look alike to Whisper in a language that it was not fitted to here, so it counts little in novel words.
systems: {neural: {parts: {whisper-template: {weights: [0.7, 0.12]}}}}
calibration: {lines: 200, line_takes: 44}
