// std::function and std::shared_ptr. The rest of <functional> and <memory> would cost each user's file another second
// under nvcc, which parses a file three times. So where libstdc++ has the two classes apart, only they are included.
#pragma once

#if __has_include(<bits/shared_ptr.h>) && __has_include(<bits/std_function.h>)
#include <bits/shared_ptr.h>
#include <bits/std_function.h>
#else
#include <functional>
#include <memory>
#endif
