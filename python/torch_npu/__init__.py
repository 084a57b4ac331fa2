"""The Ascend NPU device for PyTorch, emulated on the CPU by Foothill."""
