#pragma once

#include <string>
#include <vector>

#include "kernels/kernel.h"

namespace abc {

// Returns the kernels that this processor supports, fastest first.
std::vector<const Kernel*> list_supported_kernels();
const Kernel& get_kernel(const std::string& name);

}  // namespace abc
