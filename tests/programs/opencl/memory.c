// Buffers, images and shared virtual memory.
#include "support.h"

static atomic_int destroyed;

static void CL_CALLBACK note_destroyed(cl_mem memory, void* turn) { EXPECT_EQ(destroyed++, (intptr_t)turn); }

CASE(the_flag_of_read_write_images_is_harmless_on_a_buffer) {
  OpenCL s = open_opencl();
  int seven = 7;
  cl_mem buffer = MAKE(clCreateBuffer, s.context, CL_MEM_KERNEL_READ_AND_WRITE | CL_MEM_COPY_HOST_PTR, sizeof seven, &seven);
  launch(s.queue, adder(s, buffer, 1), 1);
  EXPECT_EQ(int_at(s.queue, buffer, 0), 8);
}

CASE(sub_buffers_alias_their_parent_and_end_before_it) {
  OpenCL s = open_opencl();
  cl_mem parent = counting_buffer(s, 256);
  cl_buffer_region region = {256, 64}, skewed = {4, 64};
  REFUSES(CL_MISALIGNED_SUB_BUFFER_OFFSET, clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &skewed);
  cl_mem part = MAKE(clCreateSubBuffer, parent, CL_MEM_HOST_NO_ACCESS, CL_BUFFER_CREATE_TYPE_REGION, &region);
  launch(s.queue, adder(s, part, 1000), 16);
  EXPECT_EQ(int_at(s.queue, parent, 63), 63);
  EXPECT_EQ(int_at(s.queue, parent, 64), 1064);
  FAILS(clEnqueueReadBuffer(s.queue, part, CL_TRUE, 0, 4, &status, ALONE), CL_INVALID_OPERATION);
  FAILS(clEnqueueCopyBuffer(s.queue, parent, part, 260, 0, 8, ALONE), CL_MEM_COPY_OVERLAP);
  FAILS(clEnqueueCopyBuffer(s.queue, parent, part, 0, SIZE_MAX, 8, ALONE), CL_INVALID_VALUE);
  CL(clSetMemObjectDestructorCallback(parent, note_destroyed, (void*)1));
  CL(clSetMemObjectDestructorCallback(part, note_destroyed, (void*)0));
  launch(s.queue, adder(s, part, 1), 16);
  CL(clReleaseMemObject(parent));
  CL(clReleaseMemObject(part));
  EXPECT_EVENTUALLY(destroyed == 2);
}

CASE(rectangles_and_fills_touch_only_their_bytes) {
  OpenCL s = open_opencl();
  cl_mem buffer = counting_buffer(s, 128);
  int box[8], pattern[32];
  CL(clEnqueueReadBufferRect(s.queue, buffer, CL_TRUE, XYZ(4, 1, 0), XYZ(0, 0, 0), XYZ(8, 2, 2), 16, 64, 0, 0, box, ALONE));
  EXPECT(!memcmp(box, (int[]){5, 6, 9, 10, 21, 22, 25, 26}, sizeof box));
  CL(clEnqueueWriteBufferRect(s.queue, buffer, CL_FALSE, XYZ(0, 0, 0), XYZ(0, 0, 1), XYZ(8, 2, 1), 16, 0, 8, 16, box, ALONE));
  CL(clEnqueueCopyBufferRect(s.queue, buffer, buffer, XYZ(0, 0, 0), XYZ(8, 0, 0), XYZ(8, 2, 1), 16, 0, 16, 0, ALONE));
  CL(clEnqueueReadBuffer(s.queue, buffer, CL_TRUE, 0, sizeof box, box, ALONE));
  EXPECT(!memcmp(box, (int[]){21, 22, 21, 22, 25, 26, 25, 26}, sizeof box));
  for (int i = 0; i < 32; i++) pattern[i] = -i;
  CL(clEnqueueFillBuffer(s.queue, buffer, pattern, sizeof pattern, 128, 256, ALONE));
  for (int i = 31; i <= 96; i++) EXPECT_EQ(int_at(s.queue, buffer, i), i < 32 || i == 96 ? i : -(i % 32));
}

CASE(maps_show_and_change_every_kind_of_buffer) {
  OpenCL s = open_opencl();
  static int own[8];
  cl_mem_flags kinds[] = {CL_MEM_COPY_HOST_PTR, CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, CL_MEM_USE_HOST_PTR};
  for (int kind = 0; kind < 3; kind++) {
    own[2] = 5;
    cl_mem buffer = MAKE(clCreateBuffer, s.context, kinds[kind], sizeof own, own);
    cl_kernel add = adder(s, buffer, 1);
    launch(s.queue, add, 8);
    int* mapped = MAKE(clEnqueueMapBuffer, s.queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 8, 8, ALONE);
    EXPECT_EQ(mapped == own + 2, kinds[kind] == CL_MEM_USE_HOST_PTR);
    EXPECT_EQ(mapped[0], 6);
    mapped[0] = 50;
    EXPECT_EQ(INFO(cl_uint, clGetMemObjectInfo, buffer, CL_MEM_MAP_COUNT), 1);
    FAILS(clEnqueueUnmapMemObject(s.queue, buffer, mapped + 1, ALONE), CL_INVALID_VALUE);
    CL(clEnqueueUnmapMemObject(s.queue, buffer, mapped, ALONE));
    launch(s.queue, add, 8);
    EXPECT_EQ(int_at(s.queue, buffer, 2), 51);
  }
}

CASE(host_memory_that_a_buffer_partly_uses_is_still_host_memory) {
  OpenCL s = open_opencl();
  static int own[2048];
  own[2047] = 9;
  MAKE(clCreateBufferWithProperties, s.context, NULL, CL_MEM_USE_HOST_PTR, 64, own);
  cl_mem whole = MAKE(clCreateBuffer, s.context, CL_MEM_USE_HOST_PTR, sizeof own, own), copy = new_buffer(s, sizeof own);
  launch(s.queue, adder(s, whole, 1), 2048);
  EXPECT_EQ(MAKE(clEnqueueMapBuffer, s.queue, whole, CL_FALSE, CL_MAP_READ, 0, sizeof own, ALONE), (void*)own);
  CL(clEnqueueWriteBuffer(s.queue, copy, CL_FALSE, 0, sizeof own, own, ALONE));
  EXPECT_EQ(int_at(s.queue, copy, 2047), 10);
}

// test-skip: no-images, because it needs images
CASE(every_image_type_is_written_filled_copied_and_mapped) {
  OpenCL s = open_opencl();
  cl_image_format format = {CL_R, CL_SIGNED_INT32};
  struct { cl_image_desc desc; size_t size[3]; } types[] = {
      {{CL_MEM_OBJECT_IMAGE1D, 24}, {24, 1, 1}},
      {{CL_MEM_OBJECT_IMAGE1D_BUFFER, 24, .buffer = new_buffer(s, 96)}, {24, 1, 1}},
      {{CL_MEM_OBJECT_IMAGE1D_ARRAY, 4, .image_array_size = 6}, {4, 6, 1}},
      {{CL_MEM_OBJECT_IMAGE2D, 4, 6}, {4, 6, 1}},
      {{CL_MEM_OBJECT_IMAGE2D, 4, 6, .image_row_pitch = 256, .buffer = new_buffer(s, 6 * 256)}, {4, 6, 1}},
      {{CL_MEM_OBJECT_IMAGE2D_ARRAY, 4, 3, .image_array_size = 2}, {4, 3, 2}},
      {{CL_MEM_OBJECT_IMAGE3D, 4, 3, 2}, {4, 3, 2}},
  };
  for (int type = 0; type < 7; type++) {
    size_t *size = types[type].size, *zero = XYZ(0, 0, 0), *one = XYZ(1, 1, 1), row_pitch, slice_pitch;
    size_t* last = XYZ(size[0] - 1, size[1] - 1, size[2] - 1);
    cl_mem image = MAKE(clCreateImage, s.context, 0, &format, &types[type].desc, NULL), buffer = counting_buffer(s, 24);
    EXPECT_EQ(INFO(size_t, clGetImageInfo, image, CL_IMAGE_WIDTH), size[0]);
    CL(clEnqueueCopyBufferToImage(s.queue, buffer, image, 0, zero, size, ALONE));
    CL(clEnqueueCopyImage(s.queue, image, image, last, zero, one, ALONE));
    CL(clEnqueueFillImage(s.queue, image, (int[]){-1, 0, 0, 0}, XYZ(1, 0, 0), one, ALONE));
    CL(clEnqueueWriteImage(s.queue, image, CL_TRUE, XYZ(2, 0, 0), one, 0, 0, (int[]){-2}, ALONE));
    int* texel = MAKE(clEnqueueMapImage, s.queue, image, CL_TRUE, CL_MAP_WRITE, last, one, &row_pitch, &slice_pitch, ALONE);
    *texel += 100;
    CL(clEnqueueUnmapMemObject(s.queue, image, texel, ALONE));
    CL(clEnqueueCopyImageToBuffer(s.queue, image, buffer, zero, size, 0, ALONE));
    int seen[24];
    CL(clEnqueueReadBuffer(s.queue, buffer, CL_TRUE, 0, sizeof seen, seen, ALONE));
    for (int i = 0; i < 24; i++) EXPECT_EQ(seen[i], i == 0 ? 23 : i < 3 ? -i : i == 23 ? 123 : i);
    FAILS(clEnqueueReadImage(s.queue, image, CL_TRUE, XYZ(1, 0, 0), size, 0, 0, seen, ALONE), CL_INVALID_VALUE);
    CL(clReleaseMemObject(image));
  }
}

// test-skip: no-images, because it needs images
CASE(kernels_sample_and_write_images) {
  OpenCL s = open_opencl();
  cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8}, undefined = {CL_RGB, CL_FLOAT}, listed[256];
  unsigned char rows[2][12] = {{1, 2, 3, 4, 5, 6, 7, 8}, {11, 12, 13, 14, 15, 16, 17, 18}}, seen[16];
  cl_mem in = MAKE(clCreateImage2D, s.context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, &format, 2, 2, 12, rows);
  cl_mem out = MAKE(clCreateImage2D, s.context, CL_MEM_WRITE_ONLY, &format, 2, 2, 0, NULL);
  cl_sampler_properties properties[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, 0};
  cl_sampler sampler = MAKE(clCreateSamplerWithProperties, s.context, properties);
  EXPECT_EQ(INFO(cl_uint, clGetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE), CL_ADDRESS_CLAMP);
  cl_kernel kernel = common_kernel(s, "brighten");
  FAILS(clSetKernelArg(kernel, 0, sizeof out, &out), CL_INVALID_ARG_VALUE);
  ARG(kernel, 0, in);
  ARG(kernel, 1, sampler);
  ARG(kernel, 2, out);
  CL(clEnqueueNDRangeKernel(s.queue, kernel, 2, NULL, XYZ(2, 2, 1), NULL, ALONE));
  CL(clReleaseSampler(sampler));
  CL(clReleaseMemObject(in));
  CL(clEnqueueReadImage(s.queue, out, CL_TRUE, XYZ(0, 0, 0), XYZ(2, 2, 1), 0, 0, seen, ALONE));
  for (int i = 0; i < 16; i++) EXPECT_EQ(seen[i], 100 + (i % 8 < 4 ? rows[i / 8][4 + i % 4] : 0));

  REFUSES(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, clCreateImage2D, s.context, 0, &undefined, 2, 2, 0, NULL);
  REFUSES(CL_INVALID_IMAGE_SIZE, clCreateImage3D, s.context, 0, &format, 1 << 20, 2, 2, 0, 0, NULL);
  cl_uint count;
  CL(clGetSupportedImageFormats(s.context, CL_MEM_READ_WRITE, CL_MEM_OBJECT_IMAGE2D, 256, listed, &count));
  EXPECT_GE(count, 38);
  cl_image_desc small = {CL_MEM_OBJECT_IMAGE2D, 2, 2};
  while (count--) CL(clReleaseMemObject(MAKE(clCreateImageWithProperties, s.context, NULL, 0, &listed[count], &small, NULL)));
}

CASE(kernels_follow_pointers_in_shared_memory) {
  OpenCL s = open_opencl();
  int *coarse = clSVMAlloc(s.context, 0, 64, 0), seven = 7, seen;
  int** link = clSVMAlloc(s.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *link, 0);
  EXPECT(!clSVMAlloc(s.context, CL_MEM_SVM_ATOMICS, 64, 0));
  *link = coarse + 3;
  cl_kernel kernel = common_kernel(s, "follow");
  CL(clSetKernelArgSVMPointer(kernel, 0, link));
  CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof coarse, &coarse));
  CL(clEnqueueSVMMemFill(s.queue, coarse, &seven, 4, 64, ALONE));
  CL(clEnqueueSVMMigrateMem(s.queue, 1, (const void**)&coarse, NULL, 0, ALONE));
  launch(s.queue, kernel, 1);
  CL(clEnqueueSVMMap(s.queue, CL_TRUE, CL_MAP_WRITE, coarse, 64, ALONE));
  coarse[3] *= 10;
  CL(clEnqueueSVMUnmap(s.queue, coarse, ALONE));
  REFUSES(CL_INVALID_BUFFER_SIZE, clCreateBuffer, s.context, CL_MEM_USE_HOST_PTR, 64, coarse + 1);
  cl_mem alias = MAKE(clCreateBuffer, s.context, CL_MEM_USE_HOST_PTR, 64, coarse);
  EXPECT(INFO(cl_bool, clGetMemObjectInfo, alias, CL_MEM_USES_SVM_POINTER));
  launch(s.queue, adder(s, alias, 2), 16);
  CL(clEnqueueSVMMemcpy(s.queue, CL_TRUE, &seen, coarse + 3, 4, ALONE));
  EXPECT_EQ(seen, 82);
  CL(clReleaseMemObject(alias));
  CL(clEnqueueSVMFree(s.queue, 1, (void**)&coarse, NULL, NULL, ALONE));
  clSVMFree(s.context, link);
  CL(clFinish(s.queue));
  FAILS(clEnqueueSVMUnmap(s.queue, coarse, ALONE), CL_INVALID_VALUE);
  FAILS(clEnqueueSVMUnmap(s.queue, link, ALONE), CL_INVALID_VALUE);
}
