// Compiles Boost.URL, so that the build needs only Boost's headers.
#include <boost/url/src.hpp>
