// The core is compiled with -U__cpp_rtti, so std::function::target() does not work. A file that
// includes this header first takes its branch for builds without RTTI, which does not call it.
#undef __GXX_RTTI
