// A kernel paints a picture into a Vulkan buffer. Vulkan draws it mirrored and twice as large, and the pixels are checked.
//
//   cargo xtask run tools/examples/vulkan_picture.hip
//
// test-flags: -lvulkan
// test-skip: kfd, because the emulated kernel driver imports only its own buffers
// test-skip: nvidia, because after the other programs have run, an H100 can hang on any Vulkan blit
#include <hip/hip_runtime.h>
#include <unistd.h>

#include "with_vulkan.h"

constexpr int kWidth = 90, kHeight = 50;

// A red disc on a gradient.
__host__ __device__ unsigned colour(int x, int y) {
  const bool is_in_disc = (x - 30) * (x - 30) + (y - 25) * (y - 25) < 400;
  return is_in_disc ? 0xff0000ff : 0xff000000 | 2 * x << 16 | 5 * y << 8;
}

__global__ void paint(unsigned* pixels) { pixels[blockIdx.x * kWidth + threadIdx.x] = colour(threadIdx.x, blockIdx.x); }

void check(hipError_t status) {
  if (status == hipSuccess) return;
  fprintf(stderr, "%s\n", hipGetErrorString(status));
  exit(1);
}

void paint_with_hip(Vulkan vulkan, Resource shared) {
  hipExternalMemoryHandleDesc source = {.type = hipExternalMemoryHandleTypeOpaqueFd, .size = shared.size};
  source.handle.fd = export_memory(vulkan, shared);
  hipExternalMemory_t memory;
  check(hipImportExternalMemory(&memory, &source));
  close(source.handle.fd);

  hipExternalMemoryBufferDesc range = {.size = shared.size};
  void* pixels;
  check(hipExternalMemoryGetMappedBuffer(&pixels, memory, &range));
  paint<<<kHeight, kWidth>>>(static_cast<unsigned*>(pixels));
  check(hipDeviceSynchronize());
  check(hipFree(pixels));
  check(hipDestroyExternalMemory(memory));
}

const unsigned* draw_with_vulkan(Vulkan vulkan, Resource shared) {
  const VkExtent3D small = {kWidth, kHeight, 1}, large = {2 * kWidth, 2 * kHeight, 1};
  Resource picture = new_vulkan_image(vulkan, small, 1, 1);
  Resource frame = new_vulkan_image(vulkan, large, 1, 1);
  Resource screenshot = new_vulkan_buffer(vulkan, large.width * large.height * 4, true);

  const VkImageSubresourceLayers all = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
  const VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
  VkBufferImageCopy upload = {.imageSubresource = all, .imageExtent = small};
  VkImageBlit mirror = {all, {{0, 0, 0}, {kWidth, kHeight, 1}}, all, {{2 * kWidth, 0, 0}, {0, 2 * kHeight, 1}}};
  VkBufferImageCopy download = {.imageSubresource = all, .imageExtent = large};
  VkCommandBuffer commands = begin_commands(vulkan);
  vkCmdCopyBufferToImage(commands, shared.buffer, picture.image, layout, 1, &upload);
  barrier(commands);
  vkCmdBlitImage(commands, picture.image, layout, frame.image, layout, 1, &mirror, VK_FILTER_NEAREST);
  barrier(commands);
  vkCmdCopyImageToBuffer(commands, frame.image, layout, screenshot.buffer, 1, &download);
  run_commands(vulkan, commands);
  return static_cast<unsigned*>(screenshot.mapped);
}

int main() {
  Vulkan vulkan = open_vulkan(false);
  Resource shared = new_vulkan_buffer(vulkan, kWidth * kHeight * 4, false);
  paint_with_hip(vulkan, shared);
  const unsigned* frame = draw_with_vulkan(vulkan, shared);

  int wrong = 0;
  for (int y = 0; y < 2 * kHeight; y++)
    for (int x = 0; x < 2 * kWidth; x++) wrong += frame[y * 2 * kWidth + x] != colour(kWidth - 1 - x / 2, y / 2);
  printf("%s drew %d pixels, %d of them wrong\n", vulkan.name, 4 * kWidth * kHeight, wrong);
  return wrong != 0;
}
