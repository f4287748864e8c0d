// The `_cuda` extension. abc_edge/_cuda.pyi documents it. Its objects are not thread-safe.
#include "bindings/batch.h"
#include "cuda/network.h"

namespace abc::bindings {
namespace {

using cuda::Network;
// The address, height and width of a contiguous BGR image in device memory.
using DeviceImage = std::tuple<uintptr_t, int, int>;

TensorView make_view(DeviceImage image) {
  const auto [address, height, width] = image;
  require(height >= 1 && width >= 1 && int64_t(height) * width < 1 << 29,
          "an image must have from 1 to 2^29 pixels, got the size {}", Size{height, width});
  return cuda::make_contiguous_view(reinterpret_cast<void*>(address), {height, width}, 3);
}

// A device and the images of the current session, whose memory the next session reuses.
struct ImagePool {
  std::shared_ptr<cuda::Device> device;
  std::shared_ptr<cuda::EmulatorCounts> counts;  // Null on a GPU.
  std::vector<cuda::DeviceBuffer> buffers;
  size_t used_count = 0;

  TensorView allocate_image(int height, int width) {
    TensorView view = make_view({0, height, width});
    buffers.resize(std::max(buffers.size(), ++used_count));
    view.origin = buffers[used_count - 1].reserve(*device, height * view.row_bytes);
    return view;
  }

  uintptr_t upload(const ContiguousArray<uint8_t>& image) {
    require_shape(image.ndim() == 3 && image.shape(2) == 3 && image.size() < INT32_MAX, "image",
                  image, "(rows, columns, 3) and under 2^31 values");
    const TensorView view = allocate_image(int(image.shape(0)), int(image.shape(1)));
    device->upload(view.origin, image.data(), image.size());
    return uintptr_t(view.origin);
  }

  ContiguousArray<uint8_t> download(DeviceImage image) {
    const TensorView view = make_view(image);
    ContiguousArray<uint8_t> array({view.size.height, view.size.width, 3});
    device->enqueue_copy(array.mutable_data(), view.origin, array.size());
    device->synchronize();
    return array;
  }

  uintptr_t resize(DeviceImage image, std::array<int, 4> box, std::array<int, 2> size,
                   std::array<int, 2> padded_size, std::array<int, 3> channel_order,
                   int padding_value) {
    TensorView source = make_view(image);
    const auto [left, top, width, height] = box;
    require(left >= 0 && top >= 0 && width >= 1 && height >= 1 &&
                width <= source.size.width - left && height <= source.size.height - top,
            "the box ({}, {}, {}, {}) is not inside an image of {} x {} pixels", left, top, width,
            height, source.size.width, source.size.height);
    require(size[0] >= 1 && size[1] >= 1, "size must be positive, got ({}, {})", size[0], size[1]);
    for (int channel : channel_order) require_range("a channel index", channel, 0, 2);
    source.origin = source.at(top, left);
    source.size = {height, width};
    const TensorView target = allocate_image(padded_size[1], padded_size[0]);
    const cuda::Resize kernel{source,
                              target,
                              {size[1], size[0]},
                              {channel_order[0], channel_order[1], channel_order[2]},
                              padding_value};
    device->launch({kernel, cuda::count_blocks(target.size, 1), 1});
    return uintptr_t(target.origin);
  }

  uintptr_t rotate(DeviceImage image, int quarter_turns) {
    require_range("quarter_turns", quarter_turns, 1, 3);
    const TensorView source = make_view(image);
    const auto [height, width] = source.size;
    const TensorView target =
        quarter_turns == 2 ? allocate_image(height, width) : allocate_image(width, height);
    device->launch(
        {cuda::Rotate{source, target, quarter_turns}, cuda::count_blocks(target.size, 3), 1});
    return uintptr_t(target.origin);
  }

  uintptr_t convert_nv12(DeviceImage frame, std::ptrdiff_t pitch) {
    TensorView source = make_view(frame);
    const auto [height, width] = source.size;
    require(height % 2 == 0 && width % 2 == 0 && pitch >= width,
            "expected even sides and a pitch of at least the width, got the size {} and pitch {}",
            source.size, pitch);
    source.row_bytes = pitch;
    source.pixel_bytes = 1;
    const TensorView target = allocate_image(height, width);
    device->launch({cuda::ConvertNv12{source, target}, cuda::count_blocks(target.size, 1), 1});
    return uintptr_t(target.origin);
  }

  std::map<std::string, int64_t> take_counts() {
    require(counts != nullptr, "only an emulated device counts its work, got {}",
            device->get_name());
    const cuda::EmulatorCounts taken = std::exchange(*counts, {});
    return {{"waits", taken.wait_count},
            {"launches", taken.launch_count},
            {"blocks", taken.block_count},
            {"copied_bytes", taken.copied_bytes}};
  }
};

ImagePool open_device(bool is_emulated) {
  if (is_emulated) {
    const auto counts = std::make_shared<cuda::EmulatorCounts>();
    return {cuda::open_emulator(counts), counts, {}};
  }
#ifdef ABC_EMULATOR_ONLY
  throw std::runtime_error("this build has only the emulator");
#else
  return {cuda::open_gpu(), nullptr, {}};
#endif
}

std::vector<TensorView> make_views(const std::vector<DeviceImage>& images) {
  std::vector<TensorView> views(images.size());
  std::transform(images.begin(), images.end(), views.begin(), make_view);
  return views;
}

std::vector<py::array> run_on_arrays(Network& network, const std::vector<py::array>& inputs) {
  const Program& program = network.get_program();
  return compute_outputs(program, make_batch(program, inputs),
                         [&](const auto& items) { network.run(items); });
}

ContiguousArray<float> detect_candidates(Network& network, const std::vector<DeviceImage>& images,
                                         float min_logit) {
  const std::vector<TensorView> views = make_views(images);
  const std::vector<float> rows =
      call_without_gil([&] { return network.detect_candidates(views, min_logit); });
  const Program& program = network.get_program();
  const size_t row_length = 3 + program.get_type(program.get_outputs()[0]).channels;
  return ContiguousArray<float>({rows.size() / row_length, row_length}, rows.data());
}

std::vector<py::array> run_on_crops(Network& network, const std::vector<DeviceImage>& images,
                                    const ContiguousArray<double>& outline_array, int height,
                                    const std::vector<int>& widths,
                                    const std::vector<float>& channel_weights) {
  const std::vector<Outline> outlines = list_outlines(outline_array);
  std::vector<BatchItem> batch;
  for (int width : widths) batch.push_back({{height, width}, {}, {}});
  return compute_outputs(network.get_program(), batch, [&](const auto& items) {
    network.run_on_crops(make_views(images), outlines, channel_weights, items);
  });
}

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  py::class_<ImagePool>(module, "Device")
      .def(py::init(&open_device))
      .def("get_name", [](const ImagePool& pool) { return pool.device->get_name(); })
      .def("begin_session", [](ImagePool& pool) { pool.used_count = 0; })
      .def("synchronize", [](ImagePool& pool) { pool.device->synchronize_all_streams(); })
      .def("enqueue_wait",
           [](ImagePool& pool, uintptr_t stream) { pool.device->enqueue_wait(stream); })
      .def("take_counts", &ImagePool::take_counts)
      .def("rotate", &ImagePool::rotate)
      .def("convert_nv12", &ImagePool::convert_nv12)
      .def("upload", &ImagePool::upload)
      .def("download", &ImagePool::download)
      .def("resize", &ImagePool::resize);
  py::class_<Network>(module, "Network")
      .def(py::init([](const ImagePool& pool, const py::bytes& bytecode) {
        return std::make_unique<Network>(pool.device, parse_program(std::string_view(bytecode)));
      }))
      .def("run", run_on_arrays)
      .def("detect_candidates", detect_candidates)
      .def("run_on_crops", run_on_crops);
}

}  // namespace abc::bindings
