"""Helpers for projects that build on torch_npu."""
