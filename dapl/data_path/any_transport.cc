#include "dapl/data_path/install.h"
#include "dapl/data_path/transport.h"

namespace dapple {

void install_any_data_path(DAT_PROVIDER& table) { install_data_path<AnyTransport>(table); }

}  // namespace dapple
