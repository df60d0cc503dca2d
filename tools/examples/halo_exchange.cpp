// Diffuses heat over a plate that is cut into one band for each MPI rank. Each rank has its own device, and
// copies its neighbours' edge rows straight from their memory. MPI carries only the IPC handles and the result.
//
//   hipcc --offload-arch=gfx1100 halo_exchange.cpp $(mpicc --showme:compile) $(mpicc --showme:link)
//   clr run --gpus 2 -- mpirun -n 2 ./a.out
#include <hip/hip_runtime.h>
#include <mpi.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int kWidth = 256, kHeight = 240, kSteps = 50;
constexpr size_t kRowBytes = kWidth * sizeof(float);

// Rows 1 to gridDim.x are the band's own. The row before them and the row after them are its halo.
__global__ void diffuse(float* next, const float* now) {
  const int x = threadIdx.x, i = (blockIdx.x + 1) * kWidth + x;
  const float left = x > 0 ? now[i - 1] : 0, right = x < kWidth - 1 ? now[i + 1] : 0;
  next[i] = (left + right + now[i - kWidth] + now[i + kWidth]) / 4;
}

void require(bool holds, const char* complaint) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", complaint);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

void check(hipError_t status) { require(status == hipSuccess, hipGetErrorString(status)); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks, devices;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  check(hipGetDeviceCount(&devices));
  require(ranks <= devices, "each rank needs a device of its own, all on one machine");
  require(kHeight % ranks == 0, "the number of ranks must divide the plate's height");
  check(hipSetDevice(rank));
  char bus[16];
  check(hipDeviceGetPCIBusId(bus, sizeof bus, rank));
  std::printf("Rank %d has the device at %s\n", rank, bus);

  // One allocation holds the band twice: steps write to its halves in turn.
  const int rows = kHeight / ranks, half = (rows + 2) * kWidth;
  std::vector<float> band(rows * kWidth);
  for (size_t i = 0; i < band.size(); i++) band[i] = (rank * band.size() + i) * 7919 % 1000;
  float* own;
  check(hipMalloc(&own, 2 * half * sizeof(float)));
  check(hipMemset(own, 0, 2 * half * sizeof(float)));
  check(hipMemcpy(own + kWidth, band.data(), rows * kRowBytes, hipMemcpyHostToDevice));

  hipIpcMemHandle_t handle;
  std::vector<hipIpcMemHandle_t> handles(ranks);
  check(hipIpcGetMemHandle(&handle, own));
  MPI_Allgather(&handle, sizeof handle, MPI_BYTE, handles.data(), sizeof handle, MPI_BYTE, MPI_COMM_WORLD);
  auto band_of = [&](int neighbour) {
    void* memory = nullptr;
    if (neighbour >= 0 && neighbour < ranks)
      check(hipIpcOpenMemHandle(&memory, handles[neighbour], hipIpcMemLazyEnablePeerAccess));
    return static_cast<float*>(memory);
  };
  float *above = band_of(rank - 1), *below = band_of(rank + 1);

  for (int step = 0; step < kSteps; step++) {
    const int now = step % 2 * half, next = half - now;
    // After this, every band's current half is complete, and nobody still reads its other half.
    check(hipDeviceSynchronize());
    MPI_Barrier(MPI_COMM_WORLD);
    if (above) check(hipMemcpyAsync(own + now, above + now + rows * kWidth, kRowBytes, hipMemcpyDefault));
    if (below)
      check(hipMemcpyAsync(own + now + (rows + 1) * kWidth, below + now + kWidth, kRowBytes, hipMemcpyDefault));
    diffuse<<<rows, kWidth>>>(own + next, own + now);
    check(hipGetLastError());
  }
  check(hipMemcpy(band.data(), own + kSteps % 2 * half + kWidth, rows * kRowBytes, hipMemcpyDeviceToHost));
  for (float* neighbour : {above, below})
    if (neighbour) check(hipIpcCloseMemHandle(neighbour));
  // Memory must outlive every other process's view of it.
  MPI_Barrier(MPI_COMM_WORLD);
  check(hipFree(own));

  std::vector<float> plate(kHeight * kWidth);
  MPI_Gather(band.data(), band.size(), MPI_FLOAT, plate.data(), band.size(), MPI_FLOAT, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    double heat = 0;
    uint64_t checksum = 0;
    for (float cell : plate) {
      uint32_t bits;
      std::memcpy(&bits, &cell, sizeof bits);
      heat += cell, checksum = checksum * 31 + bits;
    }
    std::printf("After %d steps: heat %.1f, checksum %016lx\n", kSteps, heat, checksum);
  }
  MPI_Finalize();
}
