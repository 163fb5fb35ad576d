# The bundled model has more data than most experiments, and every phone of English to model.
training: {recordings: 1800}
verifiers:
  supervector:
    dimensions: 40       # keeps the file under 10 MB
    channels: 54
    pairs: 9000
    least_spread: 0.045  # its callers may be unlike all of its cohort
calibration: {lines: 270, line_takes: 100}
