"""Reading and writing checkpoints. docs/dev/loader.md says why the restricted loader is safe."""
