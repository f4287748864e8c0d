#include "cuda/network.h"

#include <numeric>

namespace abc::cuda {
namespace {

constexpr size_t kMaxCachedGraphs = 256, kAlignment = 64;
// A group's limits, which bound the arena. Its size must be a power of two.
constexpr int kMaxGroupSize = 256;
constexpr int64_t kMaxGroupPixels = 1 << 22;
// Grids cover a group's largest input for every item. Above this many pixels of empty blocks, much
// smaller inputs get launches of their own.
constexpr int64_t kMaxUnusedPixels = 1 << 21;

size_t count_aligned_bytes(Size size, TensorType type) {
  const size_t bytes = size_t(size.height) * size.width * type.get_pixel_bytes();
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

template <typename Item>
std::vector<Size> list_sizes(const std::vector<Item>& items) {
  std::vector<Size> sizes;
  for (const Item& item : items) sizes.push_back(item.size);
  return sizes;
}

template <typename Item>
std::vector<Item> select_items(const std::vector<Item>& items, const std::vector<int>& indices) {
  std::vector<Item> selected;
  for (int index : indices) selected.push_back(items[index]);
  return selected;
}

// Returns the indices of `sizes` by descending area, in groups that share launches.
std::vector<std::vector<int>> group_by_size(const std::vector<Size>& sizes) {
  auto count_pixels = [&](int index) { return int64_t(sizes[index].height) * sizes[index].width; };
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return count_pixels(a) > count_pixels(b); });
  std::vector<std::vector<int>> groups;
  int64_t group_pixels = 0, max_pixels = 0, remaining_count = order.size();
  for (int index : order) {
    const int64_t pixels = count_pixels(index);
    const bool is_wasteful =
        3 * pixels <= max_pixels && remaining_count * (max_pixels - pixels) > kMaxUnusedPixels;
    if (groups.empty() || groups.back().size() == kMaxGroupSize ||
        group_pixels + pixels > kMaxGroupPixels || is_wasteful) {
      groups.emplace_back();
      group_pixels = 0;
      max_pixels = pixels;
    }
    groups.back().push_back(index);
    group_pixels += pixels;
    --remaining_count;
  }
  return groups;
}

}  // namespace

TensorView make_contiguous_view(const void* origin, Size size, size_t pixel_bytes) {
  const std::ptrdiff_t stride = pixel_bytes;
  return {static_cast<uint8_t*>(const_cast<void*>(origin)), size, size.width * stride, stride};
}

Network::Network(std::shared_ptr<Device> device, const ProgramDefinition& definition)
    : device_(std::move(device)),
      program_(kPortable, definition),
      layers_(lower_program(definition, program_, *device_, weights_)) {
  // CUDA graphs hold the table's address, so it must never grow. A layer writes up to two tensors.
  const size_t row_count = layers_.size() * 2 + 2 + program_.get_outputs().size();
  view_table_.reserve(*device_, row_count * kMaxGroupSize * sizeof(TensorView));
}

size_t Network::count_output_bytes(const std::vector<Size>& input_sizes) const {
  size_t bytes = 0;
  for (Size size : input_sizes) {
    const std::vector<Size> sizes = program_.infer_sizes(size);
    for (int tensor : program_.get_outputs()) {
      bytes += count_aligned_bytes(sizes[tensor], program_.get_type(tensor));
    }
  }
  return bytes;
}

// The batch is padded with empty items to a power of two, which limits the number of CUDA graphs.
Network::AllocatedBatch Network::allocate_batch(const std::vector<Size>& input_sizes,
                                                const std::vector<TensorView>& sources) {
  int batch_size = 1;
  while (batch_size < int(input_sizes.size())) batch_size *= 2;
  const std::vector<int>& outputs = program_.get_outputs();
  Size max_size{0, 0};
  std::vector<MemoryPlan> plans;
  const size_t output_bytes = count_output_bytes(input_sizes);
  size_t arena_bytes = 0;
  for (Size size : input_sizes) {
    max_size = {std::max(max_size.height, size.height), std::max(max_size.width, size.width)};
    const MemoryPlan& plan = plans.emplace_back(program_.plan_memory(program_.infer_sizes(size)));
    arena_bytes += plan.arena_bytes;
  }
  AllocatedBatch allocated{{nullptr, program_.infer_sizes(max_size), batch_size}, {}, output_bytes};
  std::vector<TensorView>& table = allocated.host_view_table;
  table.resize(size_t(allocated.get_output_row(outputs.size())) * batch_size);
  uint8_t* arena = arena_.reserve(*device_, arena_bytes);
  uint8_t* output = outputs_.reserve(*device_, output_bytes);
  for (size_t item = 0; item < plans.size(); arena += plans[item++].arena_bytes) {
    const std::vector<TensorView> views = plans[item].bind_views(arena);
    for (size_t tensor = 0; tensor < views.size(); ++tensor) {
      table[tensor * batch_size + item] = views[tensor];
    }
    if (!sources.empty()) table[allocated.get_source_row() * batch_size + item] = sources[item];
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      const TensorView& view = views[outputs[slot]];
      table[allocated.get_output_row(slot) * batch_size + item] =
          make_contiguous_view(output, view.size, view.pixel_bytes);
      output += count_aligned_bytes(view.size, program_.get_type(outputs[slot]));
    }
  }
  allocated.view_table = view_table_.upload(*device_, table);
  return allocated;
}

std::vector<Launch> Network::list_launches(const AllocatedBatch& allocated) const {
  const std::vector<int>& outputs = program_.get_outputs();
  std::vector<Launch> launches;
  int tensor = 0;
  for (const Layer& layer : layers_) {
    // Tensors share memory, so a border is cleared just before its tensor is written.
    for (; tensor <= layer.output; ++tensor) {
      if (const int border = program_.get_border(tensor)) {
        launches.push_back({ClearBorder{allocated.get_views(tensor), border},
                            allocated.max_sizes[tensor].height + 2 * border, allocated.batch_size});
      }
    }
    launches.push_back(layer.make_launch(allocated));
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      if (outputs[slot] != layer.output) continue;
      launches.push_back(make_copy_launch(
          allocated.get_views(layer.output), allocated.get_views(allocated.get_output_row(slot)),
          allocated.max_sizes[layer.output], program_.get_type(layer.output).get_pixel_bytes(),
          allocated.batch_size));
    }
  }
  return launches;
}

// Kernels address tensors through the view table, so a graph serves any items up to its sizes.
void Network::run_layers(const AllocatedBatch& allocated) {
  const Size size = allocated.max_sizes[0];
  const auto key = std::tuple(allocated.batch_size, size.height, size.width);
  if (!graphs_.count(key)) {
    if (graphs_.size() >= kMaxCachedGraphs) {
      graphs_.erase(std::min_element(graphs_.begin(), graphs_.end(), [](auto& a, auto& b) {
        return a.second.last_use < b.second.last_use;
      }));
    }
    graphs_.emplace(key, CachedGraph{device_->capture_graph(list_launches(allocated)), 0});
  }
  CachedGraph& graph = graphs_.at(key);
  graph.last_use = ++graph_launch_count_;
  graph.launch();
}

Network::AllocatedBatch Network::run_on_views(const std::vector<TensorView>& sources) {
  AllocatedBatch allocated = allocate_batch(list_sizes(sources), sources);
  device_->launch(make_copy_launch(allocated.get_views(allocated.get_source_row()),
                                   allocated.get_views(0), allocated.max_sizes[0],
                                   program_.get_type(0).get_pixel_bytes(), allocated.batch_size));
  run_layers(allocated);
  return allocated;
}

// Groups reuse the device buffers, which is safe because the stream runs them in order.
void Network::run_and_download(const std::vector<BatchItem>& batch,
                               const std::function<AllocatedBatch(const Group&)>& run_group) {
  struct Download {
    void* destination;
    const uint8_t* source;
    size_t bytes;
  };
  std::vector<Download> downloads;
  const std::vector<Size> sizes = list_sizes(batch);
  uint8_t* results = results_.reserve(*device_, count_output_bytes(sizes));
  for (const Group& group : group_by_size(sizes)) {
    const AllocatedBatch allocated = run_group(group);
    const TensorView* views =
        &allocated.host_view_table[allocated.get_output_row(0) * allocated.batch_size];
    device_->enqueue_copy(results, views[0].origin, allocated.output_bytes);
    for (size_t item = 0; item < group.size(); ++item) {
      const std::vector<void*>& outputs = batch[group[item]].outputs;
      for (size_t slot = 0; slot < outputs.size(); ++slot) {
        const TensorView& view = views[slot * allocated.batch_size + item];
        downloads.push_back({outputs[slot], results + (view.origin - views[0].origin),
                             size_t(view.size.height * view.row_bytes)});
      }
    }
    results += allocated.output_bytes;
  }
  device_->synchronize();
  for (const auto& [destination, source, bytes] : downloads)
    std::memcpy(destination, source, bytes);
}

void Network::run(const std::vector<BatchItem>& batch) {
  const TensorType type = program_.get_type(0);
  run_and_download(batch, [&](const Group& group) {
    const std::vector<BatchItem> items = select_items(batch, group);
    std::vector<size_t> offsets{0};
    for (const BatchItem& item : items) {
      offsets.push_back(offsets.back() + count_aligned_bytes(item.size, type));
    }
    auto get_view = [&](const uint8_t* base, size_t item) {
      return make_contiguous_view(base + offsets[item], items[item].size, type.get_pixel_bytes());
    };
    std::vector<uint8_t> packed(offsets.back());
    for (size_t item = 0; item < items.size(); ++item) {
      items[item].write_input(get_view(packed.data(), item));
    }
    const uint8_t* uploaded = inputs_.upload(*device_, packed);
    std::vector<TensorView> sources;
    for (size_t item = 0; item < items.size(); ++item) sources.push_back(get_view(uploaded, item));
    return run_on_views(sources);
  });
}

// The kernel writes its rows to pinned memory. A copy would need their count, and so a second wait.
std::vector<float> Network::detect_candidates(const std::vector<TensorView>& images,
                                              float min_logit) {
  const int tensor = program_.get_outputs()[0];
  const TensorType input_type = program_.get_type(0), output_type = program_.get_type(tensor);
  require(input_type.get_pixel_bytes() == 3 && output_type.dtype == DataType::kFloat,
          "expected a detector from BGR to float32, got one from {} to {}", input_type,
          output_type);
  const std::vector<Size> sizes = list_sizes(images);
  const size_t row_length = 3 + output_type.channels;
  const size_t max_rows = count_output_bytes(sizes) / output_type.get_pixel_bytes();
  // The buffer holds the row count, and the rows from kAlignment.
  uint8_t* results = results_.reserve(*device_, kAlignment + max_rows * row_length * sizeof(float));
  float* rows = reinterpret_cast<float*>(results + kAlignment);
  int* row_count = candidate_count_.upload(*device_, std::vector<int>{0});
  for (const Group& group : group_by_size(sizes)) {
    const AllocatedBatch allocated = run_on_views(select_items(images, group));
    const SelectCandidates kernel{allocated.get_views(allocated.get_output_row(0)),
                                  inputs_.upload(*device_, group),
                                  output_type.channels,
                                  min_logit,
                                  row_count,
                                  rows};
    device_->launch({kernel, count_blocks(allocated.max_sizes[tensor], 1), int(group.size())});
  }
  device_->enqueue_copy(results, row_count, sizeof(int));
  device_->synchronize();
  return {rows, rows + *reinterpret_cast<const int*>(results) * row_length};
}

void Network::run_on_crops(const std::vector<TensorView>& images,
                           const std::vector<Outline>& outlines,
                           const std::vector<float>& channel_weights,
                           const std::vector<BatchItem>& batch) {
  const int channels = count_crop_channels(3, channel_weights);
  require_count("images", images.size(), outlines.size());
  require_count("crop widths", batch.size(), outlines.size());
  require_crop_input(program_, channels);
  run_and_download(batch, [&](const Group& group) {
    const std::vector<Size> sizes = list_sizes(select_items(batch, group));
    const AllocatedBatch allocated = allocate_batch(sizes, {});
    std::vector<CropGrid> crop_grids;
    std::vector<float> columns;
    for (int index : group) {
      const TensorView image = images[index];
      const PyramidGrid grid =
          compute_pyramid_grid(image.size.height, image.size.width, outlines[index],
                               batch[index].size.height, batch[index].size.width);
      crop_grids.push_back(
          {image, grid.level, grid.left, grid.top, {grid.height, grid.width}, nullptr});
      columns.insert(columns.end(), grid.columns.begin(), grid.columns.end());
    }
    const float* device_columns = inputs_.upload(*device_, columns);
    for (size_t item = 0; item < group.size(); ++item) {
      crop_grids[item].columns = device_columns;
      device_columns += 8 * sizes[item].width;
    }
    BezierAlign kernel{
        crop_grids_.upload(*device_, crop_grids), allocated.get_views(0), channels, {}};
    std::copy(channel_weights.begin(), channel_weights.end(), kernel.channel_weights);
    device_->launch({kernel, count_blocks(allocated.max_sizes[0], channels), int(group.size())});
    run_layers(allocated);
    return allocated;
  });
}

}  // namespace abc::cuda
