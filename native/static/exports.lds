/* Hides the symbols of the libraries that are linked in, so that the linker may drop them, and so
   that they cannot clash with a host program's. The client's own exports stay visible. */
{
  local:
    _Z*10tensorflow*; _Z*3tsl*; _Z*4absl*; _Z*5Eigen*; _Z*6google8protobuf*; _Z*9__gnu_cxx*;
    _ZN3re2*; _ZNK3re2*; TF_*; TSL_*;
    _ZSt*; _ZNSt*; _ZNKSt*; _ZZNSt*; _ZZNKSt*; _ZT?St*; _ZT?NSt*; _ZT?F*; _ZT?PF*;
};
