#include "bindings/bindings.h"
#include "decoding/beam_search.h"
#include "decoding/greedy_decoder.h"

namespace abc::bindings {
namespace {

int get_step_count(const GreedyDecoder& decoder, const ContiguousArray<float>& scores) {
  require(scores.ndim() == 2 && scores.shape(1) == decoder.get_class_count(),
          "scores must have the shape (time steps, {}), got {}", decoder.get_class_count(),
          Attribute{scores, "shape"});
  return int(scores.shape(0));
}

void require_class_indices(const std::vector<int>& indices, int class_count) {
  for (int index : indices) require_range("a class index", index, 0, class_count - 1);
}

}  // namespace

void bind_decoding(py::module_& module) {
  module.def("run_beam_search", [](const ContiguousArray<float>& probabilities, bool is_ctc,
                                   int beam_width, double min_probability) {
    require_shape(probabilities.ndim() == 2 && probabilities.shape(1) > 0, "probabilities",
                  probabilities, "(time steps, classes)");
    require_range("beam_width", beam_width, 1, 1024);
    std::vector<std::pair<std::vector<int>, std::vector<int>>> results;
    for (Hypothesis& hypothesis :
         run_beam_search(probabilities.data(), int(probabilities.shape(0)),
                         int(probabilities.shape(1)), is_ctc, beam_width, min_probability)) {
      results.emplace_back(std::move(hypothesis.labels), std::move(hypothesis.path));
    }
    return results;
  });
  py::class_<LanguageModel, std::shared_ptr<LanguageModel>>(module, "LanguageModel")
      .def(py::init([](const ContiguousArray<int8_t>& table) {
        require_shape(table.ndim() == 2 && table.shape(0) > 0 && table.shape(1) == 2, "table",
                      table, "(slots, 2)");
        return LanguageModel({table.data(), table.data() + table.size()});
      }));
  py::class_<GreedyDecoder>(module, "GreedyDecoder")
      .def(py::init([](const std::vector<int>& letter_indices,
                       const std::vector<uint8_t>& is_allowed, bool is_ctc) {
        require(!letter_indices.empty(), "expected at least one class, got 0");
        require_count("is_allowed flags", is_allowed.size(), letter_indices.size());
        require_class_indices(letter_indices, int(letter_indices.size()));
        return GreedyDecoder{letter_indices, is_allowed, is_ctc, {}};
      }))
      .def("set_language_model",
           [](GreedyDecoder& decoder, std::shared_ptr<LanguageModel> model,
              const std::u32string& characters) {
             require_count("characters", characters.size(), decoder.letter_indices.size() - 1);
             decoder.rescorer = {std::move(model), {characters.begin(), characters.end()}};
           })
      .def("compute_letter_probabilities",
           [](const GreedyDecoder& decoder, const ContiguousArray<float>& logits) {
             const int step_count = get_step_count(decoder, logits);
             return ContiguousArray<float>(
                 {step_count, decoder.get_class_count()},
                 decoder.compute_letter_probabilities(logits.data(), step_count).data());
           })
      .def("decode",
           [](const GreedyDecoder& decoder, const ContiguousArray<float>& logits,
              const std::vector<int>& path) {
             require_class_indices(path, decoder.get_class_count());
             const Transcription result =
                 decoder.decode(logits.data(), get_step_count(decoder, logits), path);
             return std::tuple(result.characters, result.scores, result.confidence);
           })
      .def("decode_words", [](const GreedyDecoder& decoder, const ContiguousArray<float>& logits,
                              int space) {
        require_range("space", space, -1, decoder.get_class_count() - 2);
        const int step_count = get_step_count(decoder, logits);
        py::list results;
        for (const DecodedWord& word : decoder.decode_words(logits.data(), step_count, space)) {
          results.append(py::make_tuple(word.characters, word.scores, word.confidence,
                                        word.peak_steps.front(), word.peak_steps.back(),
                                        word.start_step, word.stop_step));
        }
        return results;
      });
}

}  // namespace abc::bindings
