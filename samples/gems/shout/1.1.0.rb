# frozen_string_literal: true

module Shout
  def self.call(text)
    text.to_s.upcase
  end

  EXAMPLE = call("hey")
end
