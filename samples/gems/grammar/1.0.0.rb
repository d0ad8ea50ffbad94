# frozen_string_literal: true

# Only brings the gems in `brings`, at its own version.
module Grammar; end
