// An audio worklet: it hands the microphone's samples to the page as 16-bit integers.
registerProcessor("microphone", class extends AudioWorkletProcessor {
  frame = new Int16Array(1024);
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.frame[this.filled++] = 32767 * Math.max(-1, Math.min(1, sample));
      if (this.filled === this.frame.length) {
        this.port.postMessage(this.frame);
        this.filled = 0;
      }
    }
    return true;
  }
});
