"""Help with porting. Importing `transfer_to_npu` from here redirects CUDA code to the NPU."""
