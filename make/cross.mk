# Builds for another architecture than this machine's go to bin/ARCH.
HOST_ARCH := $(subst x86_64,amd64,$(subst aarch64,arm64,$(shell uname -m)))
ARCH := $(HOST_ARCH)
BUILT := $(if $(filter $(HOST_ARCH),$(ARCH)),bin,bin/$(ARCH))

COMPILER_arm64 := aarch64-linux-gnu-gcc
COMPILER_amd64 := x86_64-linux-gnu-gcc
compiler = $(if $(filter $(HOST_ARCH),$(1)),gcc,$(or $(COMPILER_$(1)),$(error ARCH must be amd64 or arm64)))

# The make that this starts has OUT set, and so takes the usual rule.
ifeq ($(OUT),bin)
# What the executable embeds is laid over this machine's own, so that the checkout needs no second copy.
bin/arm64/raftup bin/amd64/raftup: bin/%/raftup: FORCE bin/%/seccomp
	mkdir -p $(@D)/embedded/$(HELPERS_DIR) $(dir $(@D)/embedded/$(IMPORTS_FILE))
	printf '{"Replace": {$(foreach helper,$(HELPERS),$(call laid_over,$(HELPERS_DIR)/$(helper).zst),) $(call laid_over,$(IMPORTS_FILE))}}' > $(@D)/overlay.json
	GOARCH=$* CC=$(call compiler,$*) PKG_CONFIG_LIBDIR='$(CURDIR)/$(@D)/seccomp' \
		$(MAKE) OUT=$(@D) EMBEDDED=$(@D)/embedded OVERLAY=-overlay=$(@D)/overlay.json $@
endif
laid_over = "$(1)": "$(@D)/embedded/$(1)"

.PRECIOUS: bin/%/seccomp
bin/%/seccomp: scripts/cross-seccomp
	@scripts/need build cross-$*
	scripts/cross-seccomp $* $@
