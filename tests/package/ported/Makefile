# A project that knows nothing of Gantry.
HIPCC ?= hipcc
CXXFLAGS = -O2 -Wall --offload-arch=gfx942

reverse: reverse.o
	$(HIPCC) $(CXXFLAGS) $^ -o $@

%.o: %.hip
	$(HIPCC) $(CXXFLAGS) $(CPPFLAGS) -c $< -o $@

clean:
	$(RM) reverse reverse.o
