"""Decision trees and boosted trees, trained for their size on the device."""
