// Runs a program for tests/support/emulation.py, which tests the kernels under qemu. Standard input
// is a record with the fields kernel, bytecode, size and input. The first output tensor is written
// to standard output. With any argument, the supported kernels are listed instead.
#include <iostream>
#include <iterator>

#include "executor/fields.h"
#include "executor/program.h"
#include "kernels/dispatch.h"

using namespace abc;

int main(int argument_count, char**) {
  if (argument_count > 1) {
    for (const Kernel* kernel : list_supported_kernels()) std::cout << kernel->name << '\n';
    return 0;
  }
  std::ios::sync_with_stdio(false);
  const std::string bytes(std::istreambuf_iterator<char>(std::cin), {});
  const Record request(Field{bytes});
  const std::string name(request["kernel"].bytes);
  const Kernel& kernel = name == "emulated-vnni"        ? kAvx512Vnni
                         : name == "emulated-vpopcntdq" ? kAvx512Vpopcntdq
                                                        : get_kernel(name);
  const Program program(kernel, parse_program(request["bytecode"].bytes));
  const std::vector<int> sides = request["size"].to_ints();
  BatchItem item = make_batch_item({sides.at(0), sides.at(1)}, request["input"].bytes.data());
  const int tensor = program.get_outputs()[0];
  const Size size = program.infer_sizes(item.size)[tensor];
  std::vector<char> output(size.height * size.width * program.get_type(tensor).get_pixel_bytes());
  item.outputs = {output.data()};
  ThreadPool pool(2);
  program.run({item}, pool);
  std::cout.write(output.data(), output.size());
}
