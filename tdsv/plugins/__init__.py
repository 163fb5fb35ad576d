"""Users' own methods: loading their files, and answering each mistake with its file, line, method and cause."""
