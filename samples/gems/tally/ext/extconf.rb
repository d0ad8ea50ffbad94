# frozen_string_literal: true

require "mkmf"

have_header("ctype.h") or abort "no ctype.h"
$defs << %(-DBUILT_ON='"#{`stat -f -c %T .`.strip}"')
create_makefile("tally_native")
