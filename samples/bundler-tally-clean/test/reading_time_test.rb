# frozen_string_literal: true

require "minitest/autorun"
require "reading_time"

class ReadingTimeTest < Minitest::Test
  def test_rounds_up_to_whole_minutes
    assert_equal 2, ReadingTime.minutes("word " * 201)
  end

  def test_labels_several_minutes
    assert_equal "3 minutes", ReadingTime.label(3)
  end
end
