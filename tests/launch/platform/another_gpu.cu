__global__ void built_for_another_gpu() {}
