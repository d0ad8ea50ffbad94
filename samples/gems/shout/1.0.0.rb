# frozen_string_literal: true

module Shout
  def self.call(text)
    text.upcase
  end
end
