#include <gantry/core/context.hpp>

#include "launch/core/reporting.hpp"

namespace gantry {

context::context(stream_ref stream, const config& hints, buffer_view<std::byte> workspace)
    : stream_(stream), workspace_(workspace), hints_(hints) {
  detail::require_only(detail::named_subject("context", stream.device()), hints,
                       {"priority", "access_window", "mem_sync_domain", "mem_sync_domain_map", "dependent_launch"});
}

}  // namespace gantry
