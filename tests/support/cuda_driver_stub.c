// A libcuda.so.1 with the versioning of JetPack 6.1's driver: a function that is requested for a
// CUDA version after 12.6 is not found. Every function that is found succeeds without effect.
#include <string.h>

enum { kDriverVersion = 12060, kInvalidValue = 1, kVersionNotSufficient = 2 };

static int succeed(void) { return 0; }

static int get_device_name(char* name) {
  strcpy(name, "Orin");
  return 0;
}

// Attributes 75 and 76 are the major and minor compute capability.
static int get_device_attribute(int* value, int attribute) {
  *value = attribute == 75 ? 8 : 7;
  return 0;
}

int cuDriverGetVersion(int* version) {
  *version = kDriverVersion;
  return 0;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, unsigned long long flags,
                        int* status) {
  const int is_found = version <= kDriverVersion;
  *function = !is_found                               ? NULL
              : !strcmp(name, "cuDeviceGetName")      ? (void*)get_device_name
              : !strcmp(name, "cuDeviceGetAttribute") ? (void*)get_device_attribute
              : !strcmp(name, "cuDriverGetVersion")   ? (void*)cuDriverGetVersion
                                                      : (void*)succeed;
  if (status) *status = is_found ? 0 : kVersionNotSufficient;
  return is_found ? 0 : kInvalidValue;
}
